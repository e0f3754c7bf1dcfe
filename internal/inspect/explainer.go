package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
)

// This file judges one supposed request and words the answer, for the command and the console alike.

// someClient stands in for a client whose address is not known.
var someClient = netip.MustParseAddr("127.0.0.1")

// NewRequest returns a request for a URL, or for a path under home. The client may be the zero Addr.
func NewRequest(method, target, home string, client netip.Addr) (*request.Request, error) {
	address, _, _ := strings.Cut(target, "#")
	if strings.HasPrefix(address, "/") {
		address = strings.TrimSuffix(home, "/") + address
	} else if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	r := &request.Request{Method: strings.ToUpper(method), Header: http.Header{}, Client: client}
	r.Scheme, r.Host, r.Target = urlpath.SplitURL(address)
	if err := r.Parse(); err != nil {
		return nil, fmt.Errorf("%q: %w", target, err)
	}
	return r, nil
}

// An Explainer says what becomes of requests under the table in force.
type Explainer struct {
	Flows *signin.Flows
	Live  *live.State
	// LacksMembers says that the Decider does not have the server's global rules for the caller.
	LacksMembers bool
}

// Explain counts nothing, and calls no backend. It also returns the judgement that the answer rests on.
func (x Explainer) Explain(ctx context.Context, r *request.Request, who Supposed) (Explanation, Judgement) {
	e := Explanation{
		URL:     r.Scheme + "://" + r.Host + r.Target,
		Verdict: "reserved",
		Reason:  "reserved",
		Why:     "The gateway answers this path itself.",
	}
	current := x.Live.Current()
	r.Listener = current.Table.ListenerFor(*r)
	selected := current.Table.Match(r)
	j := Judge(ctx, x.Flows.Decider, r, selected, who)
	if x.Flows.Reserved(r.Path) || x.Flows.WantsMetadata(r, &selected, &j.Decision) {
		return e, Judgement{IsReserved: true}
	}
	if selected.Route != nil {
		e.describeRoute(r, &selected, current.Plan(selected.Route), x.Live.EndpointCount(selected.Route))
	}
	if len(j.DependsOn) > 0 {
		e.Verdict, e.Reason = auth.Pending.String(), "not_given"
		e.Why = "The answer depends on what is not known: " + strings.Join(texts(j.DependsOn), ", ") + "."
		return e, j
	}
	e.Verdict, e.Reason, e.Why = j.Verdict().String(), j.Reason.String(), x.why(r, &j.Decision)
	if by := j.Rules(); by != selected.Route && by != nil && j.Verdict() < auth.Pending {
		e.By = by.ID.Source.String()
	}
	if j.Verdict() >= auth.Pending && selected.Route.Policy.IsTunnel {
		e.Why += " It is a tunnel, which only a token opens, as by gateway connect."
	}
	if j.Verdict() == auth.Pending {
		e.Reason = auth.RefusedByGuard.String()
		e.Why += " The route's own guards come next, and may still refuse it."
	}
	return e, j
}

func describeUser(s *session.Session) string {
	if s.Machine != "" {
		return "the machine " + s.Machine + "."
	}
	return fmt.Sprintf("%s, with the groups %q and the email address %q.", s.User, s.Groups, s.Email)
}

func (x Explainer) why(r *request.Request, d *auth.Decision) string {
	switch d.Reason {
	case auth.Public:
		return "This path needs no sign-in."
	case auth.Admitted:
		if !d.Until.IsZero() {
			return fmt.Sprintf("The rules admit %s until %s.", d.User(), d.Until.UTC().Format(time.RFC3339))
		}
		if x.LacksMembers {
			return "The route's rules admit " + cmp.Or(d.User(), d.Machine()) + "."
		}
		return "The global rules and the route's admit " + cmp.Or(d.User(), d.Machine()) + "."
	case auth.SignedOut:
		return "No one is signed in, so a browser is sent to the provider."
	case auth.NotAMember:
		if name := d.Session.Provider; name != "" {
			return fmt.Sprintf("403: the allow of %s in --providers, which comes before the route's rules, does not admit %s",
				name, describeUser(d.Session))
		}
		return "403: the gateway's own --allow- flags, which come before the route's rules, do not admit " +
			describeUser(d.Session)
	case auth.NotAdmitted:
		if d.Floor != nil {
			return fmt.Sprintf("403: the floor of %s does not admit %s", d.Floor.ID.Source, describeUser(d.Session))
		}
		return "403: the route's rules do not admit " + describeUser(d.Session)
	case auth.StepUp:
		return fmt.Sprintf("All other rules admit %s, but %s asks for %s. A browser is sent to the provider, "+
			"and a token gets 401.", d.User(), d.Rules().ID.Source, d.StepUp)
	default:
		page := x.Flows.RefusalPage(r, d)
		return strings.Join(strings.Fields(fmt.Sprintf("%d %s. %s %s", page.Status, page.Title, page.Text, page.Detail)), " ")
	}
}
