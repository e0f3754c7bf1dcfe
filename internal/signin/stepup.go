package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// A step-up is a sign-in of someone who has a session, which a page has found too weak or too old. The provider
// is asked once. What it returns is added to the session, and if that is not enough, a page says so.

// stepUpPurpose is what a demand is sealed for in a link, so that no link can ask the provider for more
// than a rule does.
const stepUpPurpose = "step-up"

func (f *common) openStepUp(query url.Values) *session.Demand {
	demand, _ := seal.Open[session.Demand](f.Keys.Load(), stepUpPurpose, query.Get("stepup")) // nil with no valid one
	return demand
}

// owesStepUp asks the store before it says yes, as another replica may just have finished that step-up.
func (f *loginFlow) owesStepUp(ctx context.Context, l *login, ticket *session.Ticket, known *session.Session) bool {
	if l.StepUp == nil || l.StepUp.MetBy(known, time.Now()) != nil {
		return false
	}
	f.Store.Reload(ctx, ticket)
	latest, _ := f.cookies.lookUp(ctx, ticket)
	return latest == nil || l.StepUp.MetBy(latest, time.Now()) == nil
}

// demandOf returns what the provider is asked for. With an idle timeout, each new session needs a recent sign-in.
// Otherwise the provider would sign an idle person straight back in, if need be once they had dropped our cookie.
func (f *loginFlow) demandOf(l *login) session.Demand {
	switch {
	case l.StepUp != nil:
		return *l.StepUp
	case l.Renewal && l.Renews != "":
		return session.Demand{}
	}
	return session.Demand{MaxAge: f.Idle}
}

var errStaleSignIn = errors.New("the provider ignored max_age, and did not have the person sign in afresh")

// checkFresh refuses a new session whose sign-in is older than the idle timeout that demandOf has asked for.
func (f *loginFlow) checkFresh(l *login, how session.Authentication) error {
	const rounding = time.Second
	earliest := time.UnixMilli(l.Begun).Add(-f.Idle - rounding)
	if f.Idle == 0 || how.At.After(earliest) {
		return nil
	}
	return fmt.Errorf("%w; it sent %s", errStaleSignIn, how)
}

// refuseStepUp ends a step-up that has not given the page what it demands. To go on to the page would begin it again.
func (f *loginFlow) refuseStepUp(w http.ResponseWriter, r *request.Request, l *login, cause error) {
	f.cookies.clearLoginCookie(w, f.hosts.scopeOf(r.Hostname), l)
	f.fail(w, r, "step_up_failed", fmt.Errorf("the page needs %s: %w", l.StepUp, cause), pages.Page{
		Status:    f.Conventions.Statuses.Forbidden,
		Title:     "The app needs a stronger or newer sign-in",
		Text:      "The identity provider was asked for one, and did not confirm it. You are still signed in to other apps.",
		Detail:    fmt.Sprintf("The page needs %s: %.400s.", l.StepUp, cause),
		Advice:    "Set up a second factor at the identity provider if you have none, then try again. " + askOperator,
		Actions:   tryAgain(l.Return),
		PortalURL: f.hosts.at(f.hosts.home, portalPath),
	})
}

// stepUpPage is for a request that cannot be sent to the provider.
func (f *refusals) stepUpPage(r *request.Request, d *auth.Decision) pages.Page {
	page := pages.Page{
		Status: http.StatusUnauthorized,
		Title:  "The app needs a stronger or newer sign-in",
		Detail: fmt.Sprintf("%s asks for %s.", d.Rules().ID.Source, d.StepUp),
	}
	signIn := func(page string) string {
		return f.hosts.at(originAsked(r), startPath) + f.startQuery(&destination{Return: page, StepUp: d.StepUp})
	}
	switch {
	case d.Credential == auth.JWT:
		page.Advice = "Get a new token from its issuer, with the acr_values and max_age of the WWW-Authenticate header."
	case d.Credential == auth.CommandLineToken:
		page.Advice = "Open this app in your browser, and confirm who you are. " +
			"If the token is still refused, run gateway login again."
	case d.Credential == auth.AgentToken:
		page.Advice = "Open this app in your browser and confirm who you are, or connect the agent again."
	case isForm(r):
		page.Title = "Your form was not sent"
		page.Text = "The app needs a stronger or newer sign-in, so it did not get the form."
		page.Advice = keepTab + "Confirm who you are from a new tab, then reload this page to send the form again."
		page.Actions = []pages.Action{{Label: "Confirm in a new tab", URL: signIn(pageOfForm(r)), NewTab: true}}
	default:
		page.Advice = "Open this app in a browser tab, confirm who you are, then try again."
	}
	return page
}

// stepUpChallenge is that of RFC 9470.
func stepUpChallenge(demand *session.Demand) string {
	challenge := `Bearer error="insufficient_user_authentication", ` +
		`error_description="the app needs a stronger or newer sign-in"`
	if len(demand.ACR) > 0 {
		challenge += `, acr_values="` + strings.Join(demand.ACR, " ") + `"`
	}
	if demand.MaxAge > 0 {
		challenge += fmt.Sprintf(`, max_age="%d"`, int(demand.MaxAge.Seconds()))
	}
	return challenge
}

// describeAuthentication is for the audit trail.
func describeAuthentication(how session.Authentication) []slog.Attr {
	var at string
	if !how.At.IsZero() {
		at = how.At.Format(time.RFC3339)
	}
	return []slog.Attr{slog.String("acr", strings.Join(how.ACR, " ")), slog.String("auth_time", at)}
}
