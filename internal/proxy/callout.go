package proxy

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

	"github.com/gateway/gateway/internal/expand"
	"github.com/gateway/gateway/internal/header"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/urlpath"
)

// maxCalloutBytes bounds the answer to a call, which is held in memory.
const maxCalloutBytes = 1 << 20

// A call is a request of the gateway's own: to an auth server, a mirror or a standby.
// It shares nothing with the exchange, so it may outlive that.
type call struct {
	pool    *upstream.Pool
	request upstream.Request
	timeout time.Duration
	// wantsBody has the answer's body returned. Otherwise, a short one is read only to keep the connection.
	wantsBody bool
}

func (x *exchange) newCall(pool *upstream.Pool, method, host, target string, fields []upstream.Field) *call {
	timeouts := &x.selected.Route.Action.Timeouts
	return &call{
		pool:    pool,
		timeout: cmp.Or(timeouts.Response, time.Minute),
		request: upstream.Request{
			Method:         method,
			Host:           host,
			Target:         target,
			Fields:         fields,
			ConnectTimeout: timeouts.Connect,
			Observer:       unobserved{},
		},
	}
}

// callTo finds who takes a URL. A host that a variable gives is only ever looked up in the table.
func (x *exchange) callTo(to *routes.Callout, method string, fields []upstream.Field) (*call, error) {
	values := &x.controlled.values
	r := &request.Request{Method: method, Scheme: to.Scheme, Host: values.URL(to.Host), Target: values.URL(to.Target)}
	if to.Target == nil {
		r.Target = cmp.Or(x.controlled.target, x.request.Target)
	}
	if !strings.HasPrefix(r.Target, "/") {
		r.Target = "/" + r.Target
	}
	if err := r.Parse(); err != nil {
		return nil, err
	}
	current := x.handler.Live.Current()
	if to.Backend != nil && (!to.Routed || !current.Table.Names(r.Hostname)) {
		return x.newCall(x.target.Others[to.Backend], method, r.Host, r.Target, fields), nil
	}
	m := current.Table.Match(r)
	if !m.Public || m.Check != nil || x.handler.SignIn.Reserved(r.Path) || m.Route.Action.Traffic.NeedsNoBackend() ||
		m.Route.Action.ChallengeOnly || !m.Route.Policy.AdmitsAddress(x.request.Client) ||
		!m.Route.PassedBy(x.request.Client) {
		return nil, fmt.Errorf("%.200s is no public route of this gateway; publish it with gateway/auth: none and no guard",
			r.Hostname+r.Path)
	}
	target, err := TargetFor(r, &m, x.visibleHeader)
	if err != nil {
		return nil, err
	}
	// That app believes these from the gateway alone, and the calling route may be another tenant's.
	policy := m.Route.Policy
	fields = slices.DeleteFunc(fields, func(f upstream.Field) bool {
		folded := header.AppendFolded(nil, f.Name)
		return header.IsIdentity(folded) || policy.SetsHeader(folded) ||
			policy.Auth != routes.AuthNone && header.NamesSomeone(folded)
	})
	r.Client = x.request.Client
	fields = editFields(fields, arrival, &expand.Values{Request: r})
	pool := current.Target(m.Route).Pool
	if traffic := m.Route.Action.Traffic; traffic != nil && len(traffic.Shares) > 0 {
		share := anyShare(traffic)
		if share.Fault != "" {
			return nil, errors.New(share.Fault)
		}
		pool = current.Target(m.Route).Others[&share.Backend]
	}
	return x.newCall(pool, method, r.Host, target, fields), nil
}

// arrival tells a route's backend how a call came to it.
var arrival = []routes.HeaderEdit{
	{Name: "X-Forwarded-For", Value: expand.Of(expand.Client)},
	{Name: "X-Real-Ip", Value: expand.Of(expand.Client)},
	{Name: "X-Forwarded-Host", Value: expand.Of(expand.Host)},
	{Name: "X-Forwarded-Proto", Value: expand.Of(expand.Scheme)},
}

// TargetFor returns the path and query that a route's backend gets, given what it may see of each header.
func TargetFor(r *request.Request, m *routes.Selection, header func(name string) string) (string, error) {
	switch action := &m.Route.Action; {
	case action.Traffic != nil && action.Traffic.Rewrite != nil:
		return rewritten(action.Traffic.Rewrite, new(valuesOf(r, m, header)))
	case action.StripPrefix:
		return cmp.Or(urlpath.Strip(r.Path, m.Prefix), "/") + r.Query, nil
	}
	return r.Target, nil
}

// do makes the call. The response's Body is closed already.
func (c *call) do(ctx context.Context) (response *upstream.Response, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := c.pool.Enter(); err != nil {
		return nil, nil, err
	}
	defer c.pool.Leave()
	response, err = c.pool.RoundTrip(ctx, &c.request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if c.wantsBody {
		body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxCalloutBytes))
	} else if response.Length >= 0 && response.Length <= smallBytes {
		_, _ = io.Copy(io.Discard, response.Body) // the status has said all
	}
	return response, body, err
}

type unobserved struct{}

func (unobserved) Sent()                              {}
func (unobserved) Informational(int, upstream.Fields) {}
func (unobserved) BodyFailed() bool                   { return false }
