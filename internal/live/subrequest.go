package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/upstream"
)

const (
	// maxAnswerBytes bounds the answer to a subrequest, which is held in memory.
	maxAnswerBytes = 1 << 20
	// maxDrainedBytes is how much of an unwanted answer is read, only to keep the connection.
	maxDrainedBytes = 4 << 10
)

// A subrequest is a request of the gateway's own: to an auth server, a mirror or a backup.
// It shares nothing with the client's request, so it may outlive that.
type subrequest struct {
	Outgoing
	timeout            time.Duration
	wantsBody, isCheck bool
	maxBody            int64 // of the route that takes it, if one does
}

func (o *Outgoing) newSubrequest(method string, fields []upstream.Field) *subrequest {
	s := &subrequest{timeout: cmp.Or(o.selected.Route.Action.Timeouts.Response, time.Minute)}
	s.Method, s.Fields, s.ConnectTimeout, s.Observer = method, fields, o.ConnectTimeout, unobserved{}
	s.Trace = o.Trace
	return s
}

// aim finds who takes a subrequest. A host that a variable gives is only ever looked up in the table.
func (o *Outgoing) aim(ctx context.Context, s *subrequest, to *routes.Subrequest) error {
	r, err := o.requestFor(s, to)
	if err != nil {
		return err
	}
	current := o.runner.Current()
	if to.Routed {
		m, goesOutside := current.Table.MatchCall(o.selected.Route, to, r)
		if m.Route != nil {
			return o.aimAtRoute(ctx, s, current.Plan(m.Route), r, &m)
		}
		if !goesOutside {
			return fmt.Errorf("no route that may answer has %.200s; the Events of the calling object say more",
				r.Hostname+r.Path)
		}
	}
	s.Pool, s.Host, s.Target = o.plan.poolOf(to.Backend), cmp.Or(s.Host, r.Host), r.Target
	if s.Pool == nil {
		return errors.New("only a guard of the route's own can make a subrequest")
	}
	if !current.Table.MayCall(to) {
		return fmt.Errorf("a route of its namespace protects Service %s; call a public route", to.Backend.Service)
	}
	if to.Backend.External != "" || !o.isOfNamespace(to.Backend.Service.Namespace) {
		s.dropIdentity()
	}
	s.Fields = append(s.Fields, upstream.Field{Name: "Via", Value: header.ViaCall})
	return nil
}

func (o *Outgoing) isOfNamespace(name string) bool {
	return o.selected.Route.ID.Source.Namespace == name
}

// originalRequestHeaders tell an auth server what it is asked about. They pass for a check, though no client's would.
var originalRequestHeaders = []string{
	"X-Original-Url", "X-Original-Uri", "X-Original-Method", "X-Auth-Request-Redirect", "X-Scheme",
	"X-Forwarded-Method", "X-Forwarded-Uri",
}

// aimAtRoute makes the subrequest a signed-out client's request to a route. So that
// route's decision, limits and edits hold, and no header passes that a client could not send.
func (o *Outgoing) aimAtRoute(
	ctx context.Context, s *subrequest, plan *Plan, r *request.Request, m *routes.Selection,
) error {
	d := new(o.runner.Decider.Suppose(ctx, auth.Attempt{Request: r, Who: auth.Nobody}, *m))
	isNear := o.isOfNamespace(m.Route.ID.Source.Namespace)
	// Another namespace cannot borrow a visitor's address to pass a rule.
	if d.Verdict() != auth.Allow || !isNear && auth.IsRestricted(*m, d) ||
		m.Route.Action.ChallengeOnly || o.runner.IsReserved(r.Path) {
		return fmt.Errorf("%.200s is no public route of this gateway; publish it with gateway/auth: none and no guard",
			r.Hostname+r.Path)
	}
	o.runner.Begin(&s.Outgoing, plan, r, m, d)
	if reply := s.Run(ctx); reply != nil {
		s.Finish()
		return fmt.Errorf("%s answered %d itself", m.Route.ID, reply.Status)
	}
	s.maxBody = m.Route.Action.MaxBody
	s.Fields = s.appendIdentity(s.appendAppFields(slices.DeleteFunc(s.Fields, func(f upstream.Field) bool {
		return !s.isCheck || !slices.Contains(originalRequestHeaders, f.Name) || s.mayPass(f.Name)
	})))
	if !isNear {
		s.dropIdentity()
	}
	return nil
}

// requestFor describes a subrequest as a request of the visitor's.
func (o *Outgoing) requestFor(s *subrequest, to *routes.Subrequest) (*request.Request, error) {
	r := &request.Request{
		ID:     o.request.ID,
		Method: s.Method,
		Scheme: to.Scheme,
		Host:   o.values().URL(to.Host),
		Target: "/" + strings.TrimPrefix(o.values().URL(to.Target), "/"),
		Header: http.Header{},
		Client: o.request.Client,
		Peer:   o.request.Client,
	}
	if to.Target == nil {
		r.Target = o.Target
	}
	for _, f := range s.Fields {
		r.Header.Add(f.Name, f.Value)
	}
	if err := r.Parse(); err != nil {
		return nil, err
	}
	if !to.Target.IsFixed() && !keepsStart(r.Path, "/"+strings.TrimPrefix(to.Target.Head(), "/")) {
		return nil, guard.ErrLeavesURL
	}
	return r, nil
}

// keepsStart reports whether every interpretation of a path stays within the segment in which its fixed start ends.
func keepsStart(path, start string) bool {
	if strings.Contains(start, "?") { // the variables are all in the query
		return true
	}
	if rest, found := strings.CutPrefix(path, start); found && !strings.HasSuffix(start, "/") {
		segment, _, _ := strings.Cut(rest, "/")
		start += segment
	}
	return urlpath.StaysUnder(path, cmp.Or(strings.TrimSuffix(urlpath.Canonical(start), "/"), "/"))
}

func (s *subrequest) dropIdentity() {
	s.Fields = slices.DeleteFunc(s.Fields, func(f upstream.Field) bool { return namesCaller(f.Name) })
}

// namesCaller reports whether an app may believe a header on who is calling.
func namesCaller(name string) bool {
	folded := header.Fold(name)
	isOfOAuth2Proxy := strings.HasPrefix(folded, "xauthrequest") && folded != "xauthrequestredirect" ||
		folded == "xforwardedpreferredusername" || folded == "xforwardedaccesstoken"
	return isOfOAuth2Proxy || header.IsIdentity([]byte(folded)) || header.NamesSomeone([]byte(folded))
}

// send makes the subrequest, and finishes it.
func (s *subrequest) send(ctx context.Context) (*guard.ServerAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	defer s.Finish()
	if err := s.Pool.Enter(); err != nil {
		return nil, err
	}
	defer s.Pool.Leave()
	response, err := s.Send(ctx)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer := &guard.ServerAnswer{Status: response.Status, Header: http.Header{}}
	CopyResponseHeader(answer.Header, response.Header, "")
	if s.wantsBody {
		answer.Body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	} else if response.Length >= 0 && response.Length <= maxDrainedBytes {
		_, _ = io.Copy(io.Discard, response.Body) // the status has said all
	}
	return answer, err
}

type unobserved struct{}

func (unobserved) Sent()                              {}
func (unobserved) Informational(int, upstream.Fields) {}
func (unobserved) BodyFailed() bool                   { return false }
