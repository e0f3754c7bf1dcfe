package signin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin/oauthclient"
	"github.com/gateway/gateway/internal/signin/refused"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// This file asks a person whether an agent may use an app.
// It takes the steps of mint.go, and ends in the agent's redirect.

// The kinds of value that are sealed on the way, each for the home host.
const (
	agentForm = "agent form"
	agentCode = "agent code"
)

const maxClientStateBytes, maxResourceURLBytes = 2048, 1024

// A grant is what a person has allowed an agent.
type grant struct {
	auth.Agent
	Resource string `json:"resource"`
	Redirect string `json:"redirect,omitempty"`
}

// An authorization is an agent's request, once it has been checked.
type authorization struct {
	grant
	Holder session.Holder `json:"holder"`
	State  string         `json:"state,omitempty"`
}

// answerURL returns the redirect with some parameters, beside those that every answer has.
func (f *agentFlow) answerURL(a *authorization, parameters url.Values) string {
	parameters.Set("iss", f.issuer())
	if a.State != "" {
		parameters.Set("state", a.State)
	}
	separator := "?"
	if strings.Contains(a.Redirect, "?") {
		separator = "&"
	}
	return a.Redirect + separator + parameters.Encode()
}

func (f *agentFlow) errorURL(a *authorization, failure *oauthError) string {
	return f.answerURL(a, url.Values{"error": {failure.Code}, "error_description": {failure.Description}})
}

func (f *agentFlow) refuseAgent(w http.ResponseWriter, r *request.Request, d *auth.Decision, cause error) {
	f.noteAgentRefusal(r, d, cause.Error())
	f.Brand.Write(w, r, pages.Page{Status: http.StatusBadRequest, Title: "This agent cannot be let in",
		Text: "Its request is not one that this site accepts.", Detail: "The client was refused: " + cause.Error() + ".",
		Advice: "Remove this site from the agent, and add it again. " + askOperator})
}

func (f *agentFlow) noteAgentRefusal(r *request.Request, d *auth.Decision, cause string) {
	r.Log(f.Log, slog.LevelInfo, "an agent was refused", slog.String("user", d.User()), slog.String("cause", cause))
	f.remember(r, refused.Refusal{Reason: "agent_refused", Caller: d.User(), Detail: cause}, true)
}

// authorize signs the person in before it looks at the request. So a stranger causes no fetch, and learns of no route.
func (f *agentFlow) authorize(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	ticket, d := f.requirePerson(ctx, w, r, startAgain)
	if ticket == nil {
		return
	}
	query := r.Parameters()
	client, err := f.clientOf(ctx, query.Get("client_id"))
	redirect := f.clientHosts.Redirect(client, query.Get("redirect_uri"))
	switch {
	case err != nil:
	case redirect == nil:
		err = fmt.Errorf("its redirect_uri, %.200q, is not one of its own that --oauth-clients accepts",
			query.Get("redirect_uri"))
	case len(query.Get("state")) > maxClientStateBytes:
		err = fmt.Errorf("its state is longer than %d bytes", maxClientStateBytes)
	}
	if err != nil {
		f.refuseAgent(w, r, &d, err)
		return
	}

	asked := &authorization{State: query.Get("state")}
	asked.Client, asked.Resource, asked.Redirect = query.Get("client_id"), query.Get("resource"), redirect.String()
	visit, selected := f.resolve(asked.Resource, r)
	if failure := checkAuthorization(query, &selected); failure != nil {
		f.noteAgentRefusal(r, &d, failure.Description)
		f.redirect(w, r, f.errorURL(asked, failure))
		return
	}
	// A guard may pass the agent where it would refuse the browser, and is asked at each request anyway.
	access := f.Decider.Suppose(ctx, auth.Attempt{Request: visit, Who: auth.Caller{Session: d.Session}}, selected)
	if access.Verdict() < auth.Pending && (access.Refusal == nil || access.StepUp != nil) {
		f.SignInOrRefuse(ctx, w, r, &access)
		return
	}
	asked.Route = auth.RouteKey(&selected)
	asked.Holder = session.Holder{Agent: nameOf(asked.Client, client),
		Address: visit.Host + strings.TrimSuffix(selected.Prefix, "/")}
	// Any program on the person's computer can give a document's URL as its own, and listen on loopback.
	asked.Holder.IsVouched = oauthclient.IsDocument(asked.Client) && redirect.Scheme == "https"
	step := mintStep{Ticket: ticket, Challenge: query.Get("code_challenge"), Agent: asked}
	f.Brand.Write(w, r, pages.Consent{
		Agent:       asked.Holder.Agent,
		IsVouched:   asked.Holder.IsVouched,
		IsTunnel:    selected.Route.Policy.IsTunnel,
		User:        d.User(),
		App:         selected.Route.AppName(),
		Address:     asked.Holder.Address,
		Destination: oauthclient.Destination(redirect),
		Allow: pages.Action{Label: "Allow", URL: f.hosts.at(originAsked(r), consentPath), Post: true,
			Value: f.sealStep(r, agentForm, step)},
		DeclineURL: f.errorURL(asked, &oauthError{terminalapi.Declined, "the person declined"}),
	}.Page())
}

const startAgain = "Connect from the agent again."

// nameOf adds the host that vouches for a name, if one does.
func nameOf(id string, client oauthclient.Metadata) string {
	name := cmp.Or(client.Name, "An agent with no name")
	if _, host, _ := urlpath.SplitURL(id); oauthclient.IsDocument(id) {
		return name + ", from " + host
	}
	return name
}

func checkAuthorization(query url.Values, resource *routes.Selection) *oauthError {
	isRepeated := func(values []string) bool { return len(values) > 1 }
	switch {
	case query.Get("response_type") != "code":
		return &oauthError{"unsupported_response_type", "response_type must be code"}
	case query.Get("code_challenge_method") != "S256" || !isChallenge(query.Get("code_challenge")):
		return &oauthError{"invalid_request", "PKCE is required, with code_challenge_method S256"}
	case len(query["resource"]) != 1:
		return &oauthError{"invalid_target", "give one resource, which is the URL of the app"}
	case slices.ContainsFunc(slices.Collect(maps.Values(query)), isRepeated):
		return &oauthError{"invalid_request", "a parameter is repeated"}
	case resource.Route == nil:
		return &oauthError{"invalid_target", "no app has the URL in resource"}
	}
	return nil
}

// resolve returns a visit to a resource from the client of another request, and its route if it has one.
func (f *agentFlow) resolve(resource string, from *request.Request) (*request.Request, routes.Selection) {
	visit := &request.Request{Method: http.MethodGet, Client: from.Client}
	visit.Scheme, visit.Host, visit.Target = urlpath.SplitURL(resource)
	if len(resource) > maxResourceURLBytes || urlpath.DefaultPort(visit.Scheme) == "" || visit.Parse() != nil ||
		f.Reserved(visit.Path) {
		return visit, routes.Selection{}
	}
	table := f.Table()
	visit.Listener = table.ListenerFor(*visit)
	for name, listener := range f.Listeners {
		if listener.Port() == visit.Port {
			visit.Listener = name
		}
	}
	// Agents mostly post, and a route may take only that.
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		visit.Method = method
		if selected := table.Match(visit); selected.Route != nil && !selected.Ambiguous {
			visit.Method = http.MethodGet // someone who may only read can still let an agent do that
			return visit, selected
		}
	}
	return visit, routes.Selection{}
}

func (f *agentFlow) consent(ctx context.Context, w http.ResponseWriter, r *request.Request, form string) {
	step := f.confirm(ctx, w, r, f.openStep(r, agentForm, form), startAgain)
	if step == nil {
		return
	}
	answer := *step.Agent
	step.Agent.State, step.Agent.Holder = "", session.Holder{} // the code needs neither
	f.redirect(w, r, f.answerURL(&answer, url.Values{"code": {f.sealStep(r, agentCode, *step)}}))
}
