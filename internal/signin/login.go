package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
)

const loginLifetime = 30 * time.Minute

// A destination is the page that a sign-in is for.
type destination struct {
	Return string `json:"return"`
	Begun  int64  `json:"begun,omitempty"` // Unix milliseconds
	// Restarted says that the last attempt failed in a way that may happen again.
	Restarted bool `json:"restarted,omitempty"`
	// Renewal says that the browser has a session, and was sent to renew it.
	Renewal bool `json:"renewal,omitempty"`
	// Wanted, if set, is the provider that a link has named, or askAgain.
	Wanted string `json:"wanted,omitempty"`
	// StepUp, if set, is the sign-in that the page demands of someone who has a session.
	StepUp *session.Demand `json:"stepUp,omitempty"`
}

// A login is a sign-in under way at the provider. It travels sealed in the OAuth
// state, so any number of tabs can wait and any replica can finish it.
type login struct {
	destination
	Expires  int64  `json:"expires"` // Unix seconds
	Provider string `json:"provider,omitempty"`
	IsChosen bool   `json:"chosen,omitempty"` // Provider is settled, even if it is empty
	Nonce    string `json:"nonce,omitempty"`
	Verifier string `json:"verifier,omitempty"`
	Key      string `json:"key,omitempty"` // the ID of the browser's key
	// Cookie, if set, ends the name of a cookie with a Return too long for the state.
	Cookie string `json:"cookie,omitempty"`
	// Host and HostKey are set if Return is on a host that awaits a hand-off.
	Host    string `json:"host,omitempty"`
	HostKey string `json:"hostKey,omitempty"`
	// Renews, if set, is the ID of the session for which the provider is asked to show no page.
	Renews string `json:"renews,omitempty"`
	// OwnScopesOnly says that the provider has refused a scope, which may be one that the gateway added.
	OwnScopesOnly bool `json:"ownScopes,omitempty"`

	chooseAccount bool
	renewedPerson *session.Identity
}

func loginFor(returnURL string) login { return login{destination: destination{Return: returnURL}} }

func (f *loginFlow) attempt(r *request.Request, l *login, state string) provider.Attempt {
	return provider.Attempt{
		RedirectURI:   f.hosts.at(f.hosts.homeOf(r), ""),
		State:         state,
		Nonce:         l.Nonce,
		Verifier:      l.Verifier,
		ChooseAccount: l.chooseAccount,
		Renews:        l.renewedPerson,
		Demand:        f.demandOf(l),
		OwnScopesOnly: l.OwnScopesOnly,
	}
}

// signIn answers a navigation that was refused because it has no session. The cause
// is auth.ErrRenewalDue, or one for which isSignedOut holds.
func (f *loginFlow) signIn(ctx context.Context, w http.ResponseWriter, r *request.Request, l login, cause error) {
	if page := f.startPage(r, f.startQuery(&l.destination)); page != "" && f.hosts.knows(r, r.Hostname) {
		f.redirect(w, r, page)
		return
	}
	f.beginUnlessLooping(ctx, w, r, l, cause)
}

// requireTicket returns the ticket of a live session. If there is none it
// answers the request, by beginning the login where it can.
func (f *loginFlow) requireTicket(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l login,
) *session.Ticket {
	ticket, current, err := f.cookies.liveTicket(ctx, r)
	switch {
	case current != nil && l.Wanted != "" && l.Wanted != current.ProviderName() && r.IsNavigation():
		f.beginLogin(ctx, w, r, l)
	case current != nil && f.owesStepUp(ctx, &l, ticket, current) && r.IsNavigation():
		l.choose(current.Provider)
		f.beginLogin(ctx, w, r, l)
	case current != nil && f.cookies.wantsRenewal(ctx, r, ticket, current):
		l.StepUp = nil
		f.beginRenewal(ctx, w, r, l)
	case err == nil:
		return ticket
	case !isSignedOut(err):
		f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
	case r.IsNavigation():
		l.StepUp = nil // the page asks again, once it knows who this is
		f.ClearEnded(w, r, err)
		f.beginUnlessLooping(ctx, w, r, l, err)
	default:
		f.Refuse(w, r, &auth.Decision{Reason: auth.SignedOut, Cause: err})
	}
	return nil
}

// beginLogin sends the browser to the provider or, from a host that cannot see
// the home host's cookies, to the home host for a hand-off.
func (f *loginFlow) beginLogin(ctx context.Context, w http.ResponseWriter, r *request.Request, l login) {
	if !f.hosts.knows(r, r.Hostname) {
		f.fail(w, r, "unknown_host", errors.New("add the host to --allowed-hosts"), pages.Page{
			Status: http.StatusForbidden,
			Title:  "Sign-in is not set up for this host",
			Detail: fmt.Sprintf("Add %s to --allowed-hosts.", r.Hostname),
			Advice: "Send this page to whoever runs this site.",
		})
		return
	}
	s := f.hosts.scopeOf(r.Hostname)
	now := time.Now()
	l.Begun = now.UnixMilli()
	l.Expires = now.Add(loginLifetime).Unix()
	l.Key = f.cookies.keepKey(w, r, s)
	if !f.hosts.sharesHomeCookies(r) {
		f.requestHandoff(w, r, &l)
		return
	}

	at := f.providerFor(r, &l)
	if at == nil {
		f.offerProviders(w, r, &l)
		return
	}
	l.Nonce = rand.Text()
	l.Verifier = oauth2.GenerateVerifier()
	state, err := f.cookies.sealState(w, r, s, l)
	if err != nil {
		f.failTooLong(w, r, err)
		return
	}
	next, err := at.AuthURL(ctx, f.attempt(r, &l, state))
	if err != nil {
		page := unavailable("The identity provider cannot be reached, or is not the one that this site was set up for.")
		page.Actions = append(tryAgain(l.Return), f.chooserActions(r, l.Return)...)
		f.fail(w, r, "provider_unavailable", err, page)
		return
	}
	f.redirect(w, r, next)
}

// repeatLogin begins a login again, for the same page.
func (f *loginFlow) repeatLogin(ctx context.Context, w http.ResponseWriter, r *request.Request, l login) {
	f.cookies.clearLoginCookie(w, f.hosts.scopeOf(r.Hostname), &l)
	l.Cookie = ""
	if l.Renews != "" {
		f.beginRenewal(ctx, w, r, l)
		return
	}
	f.beginLogin(ctx, w, r, l)
}

func tryAgain(address string) []pages.Action {
	return []pages.Action{{Label: "Try again", URL: address}}
}

func (f *loginFlow) failTooLong(w http.ResponseWriter, r *request.Request, err error) {
	start := r.Origin() + "/"
	if f.Conventions.AllPaths {
		start = f.hosts.at(originAsked(r), startPath)
	}
	f.fail(w, r, "url_too_long", err, pages.Page{
		Status:  http.StatusRequestURITooLong,
		Title:   "This address is too long to keep during sign-in",
		Advice:  "Sign in first, then open it again.",
		Actions: []pages.Action{{Label: "Sign in", URL: start}},
	})
}
