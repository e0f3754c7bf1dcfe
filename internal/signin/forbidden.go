package signin

import (
	"fmt"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// This file has the pages for a caller who is known, and whom a rule refuses.

// refusesPerson reports whether a reason comes from a route's or a floor's rules on who may use an app.
func refusesPerson(reason auth.Reason) bool {
	switch reason {
	case auth.NotAdmitted, auth.Denied, auth.MissingClaim, auth.ReadOnly, auth.GrantEnded:
		return true
	default:
		return false
	}
}

const overage = "The identity provider left your groups out because you are in too many (group overage). " +
	"Its administrator can send only the groups assigned to this application, or use app roles."

// forbidden is given the page that the person wanted.
func (f *refusals) forbidden(r *request.Request, d *auth.Decision, wanted string) pages.Page {
	id, what, rules := &d.Session.Identity, "this site", f.Decider.MembersFor(&d.Session.Identity)
	if refusesPerson(d.Reason) {
		what, rules = "this app", &d.Rules().Policy.Allow
	}
	page := pages.Page{
		Status:  f.Conventions.Statuses.Forbidden,
		Title:   "You do not have access",
		Text:    fmt.Sprintf("You are signed in as %s, and that account may not use %s.", id.User, what),
		Advice:  "Ask its owner for access, or use another account.",
		Actions: f.accountActions(r, wanted),
	}
	if id.Machine != "" {
		page.Text = fmt.Sprintf("The machine %s may not use %s.", id.Machine, what)
		page.Advice = "Both the gateway's --allow-machines and the route's gateway/allow-machines must name it."
		page.Actions = nil
	}
	switch d.Reason {
	case auth.Blocked:
		page.Title = "Your account is blocked"
		page.Text = fmt.Sprintf("Whoever runs this site has blocked %s.", id.Name())
		page.Advice = "If you think that this is a mistake, give them the request ID below."
	case auth.ReadOnly:
		page.Title = "You have read-only access"
		page.Text = fmt.Sprintf("You are signed in as %s, and that account may look at this app, but not change anything. "+
			"The app did not get this request.", id.User)
		if d.Route.Policy.IsTunnel {
			page.Text = fmt.Sprintf("You are signed in as %s, and a tunnel needs full access.", id.User)
		}
		page.Advice = "Ask its owner for full access."
	case auth.GrantEnded:
		page.Title = "Your access has ended"
		page.Text = fmt.Sprintf("You are signed in as %s, and that account could use this app until %s.",
			id.User, rules.GrantedUntil(id.User).Format(time.RFC1123))
		page.Advice = "Ask its owner to extend your access."
	case auth.Denied, auth.MissingClaim:
		explainUnmet(&page, d)
	default:
		explainMismatch(&page, id, rules)
	}
	if d.Floor != nil {
		page.Advice = "The rule is not the app's own, so ask whoever runs this site."
		page.Detail = strings.TrimSpace(fmt.Sprintf("The rule is set on %s. %s", d.Floor.ID.Source, page.Detail))
	}
	return page
}

func explainUnmet(page *pages.Page, d *auth.Decision) {
	page.Advice = "Ask its owner if you think that this is a mistake."
	switch unmet := d.Unmet.(type) {
	case *guard.Claim:
		page.Detail = fmt.Sprintf("The app needs the %s, and the caller has %.300q.", unmet, d.Session.Claims[unmet.Name])
		if d.Session.Claims[unmet.Name] == nil {
			page.Detail += " Only the claims in --keep-claims count, and only from the next sign-in or refresh on."
		}
	case *guard.Denied:
		page.Detail = "A deny rule names this caller, or one of their groups."
		if unmet.CannotTell(d.Session) {
			page.Detail = "The app refuses some groups. " + overage
		}
	}
}

func explainMismatch(page *pages.Page, id *session.Identity, rules *routes.Allow) {
	switch {
	case id.Machine != "":
	case !id.EmailVerified && rules.Admits(id.Provider, id.User, id.Email, nil):
		page.Advice = fmt.Sprintf("The identity provider has not verified your address, %s. "+
			"Verify it there, then sign in again.", id.Email)
		page.Detail = "If the provider never reports verification, the gateway needs --trust-unverified-email."
	case id.GroupsWithheld && len(rules.Groups)+len(rules.ReadOnlyGroups) > 0:
		page.Detail = overage
	case id.Provider != "" && rules.Anyone:
		page.Detail = fmt.Sprintf("An app admits people of the provider %s only where its rules name them.", id.Provider)
	}
}
