package signin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// This file mints command-line tokens. An app's script on the same host can send any request with
// the cookie, so two things keep it out. The form that confirms goes only to a tab, on a page with
// an origin of its own. And the code leaves only in a redirect, which a script cannot read.

// The kinds of value that are sealed on the way, each for one host.
const (
	mintForm = "token form"
	mintCode = "token code"
)

// mintStepLifetime is how long the form, and then the code, can be used.
const mintStepLifetime = 10 * time.Minute

// A mintStep is the content of the form or of the code.
type mintStep struct {
	Ticket    *session.Ticket `json:"ticket"` // the session's in the form, and the token's in the code
	User      string          `json:"user,omitempty"`
	Challenge string          `json:"challenge"`
	Port      uint16          `json:"port,omitempty"` // zero if the code is to be pasted
	Long      bool            `json:"long,omitempty"` // the code is to be whole, even if it is pasted
	Expires   int64           `json:"expires"`
}

// FormatVersion implements seal.Versioned.
func (s *mintStep) FormatVersion() byte { return s.Ticket.FormatVersion() }

func (f *terminalFlow) sealStep(r *request.Request, kind string, step mintStep) string {
	step.Expires = time.Now().Add(mintStepLifetime).Unix()
	return sealText(f.Keys, hostOf(r).purpose(kind), &step)
}

// openStep returns nil for a value that is not valid, or is too old.
func (f *terminalFlow) openStep(r *request.Request, kind, sealed string) *mintStep {
	step, err := seal.Open[mintStep](f.Keys.Load(), hostOf(r).purpose(kind), sealed)
	if err != nil || checkExpiry(step.Expires) != nil {
		return nil
	}
	return step
}

func refuseMinting(w http.ResponseWriter, r *request.Request, status int, cause string) {
	pages.Write(w, r, pages.Page{Status: status, Title: "No token was made", Text: cause,
		Advice: "Run gateway login again."})
}

const notInATab = "This page works only in a browser's own tab. If it is in one, an app on this host " +
	"has a service worker that stands between; use a private window."

// askToMint signs the person in, and asks them to confirm.
func (f *terminalFlow) askToMint(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	port, err := strconv.ParseUint(query.Get("port"), 10, 16)
	switch {
	case len(query.Get("challenge")) != len(oauth2.S256ChallengeFromVerifier("")) || err != nil && query.Has("port"):
		refuseMinting(w, r, http.StatusBadRequest, "The address is not complete. Copy all of it.")
		return
	case !r.IsTopLevel() || !r.IsRead():
		refuseMinting(w, r, http.StatusForbidden, notInATab)
		return
	}
	ticket := f.requireTicket(ctx, w, r, loginFor(r.URL()))
	if ticket == nil {
		return
	}
	d := f.Decider.DecideMember(ctx, r, f.cookies)
	if d.Reason != auth.Admitted {
		f.SignInOrRefuse(ctx, w, r, &d)
		return
	}
	step := mintStep{Ticket: ticket, Challenge: query.Get("challenge"), Port: uint16(port), Long: query.Has("long")}
	confirm := f.hosts.at(originAsked(r), terminalapi.ConfirmPath)
	allow := pages.Action{Label: "Allow", URL: confirm, Post: true, Value: f.sealStep(r, mintForm, step)}
	pages.Write(w, r, pages.Page{
		Status:   http.StatusOK,
		Title:    "Let your terminal in?",
		Text:     fmt.Sprintf("It will act as %s in every app on %s, until you sign out.", d.User(), r.Hostname),
		Advice:   "Go on only if you have just run gateway login yourself.",
		Actions:  []pages.Action{allow, {Label: "Decline", URL: f.declineURL(r, &step)}},
		Isolated: true,
	})
}

// declineURL leads to the terminal if that is listening, so that it stops waiting.
func (f *terminalFlow) declineURL(r *request.Request, step *mintStep) string {
	if step.Port == 0 {
		return f.hosts.at(originAsked(r), terminalapi.DeclinePath)
	}
	return step.loopbackURL(url.Values{"error": {terminalapi.Declined}, "state": {step.Challenge}})
}

func (s *mintStep) loopbackURL(query url.Values) string {
	return fmt.Sprintf("http://127.0.0.1:%d/?%s", s.Port, query.Encode())
}

// mint takes the form. That holds the ticket, since an isolated page's POST carries no cookie.
func (f *terminalFlow) mint(ctx context.Context, w http.ResponseWriter, r *request.Request, form string) {
	step, origin := f.openStep(r, mintForm, form), r.Get("Origin")
	switch {
	case !r.IsTopLevel() || origin != "" && origin != "null" && origin != r.Origin():
		refuseMinting(w, r, http.StatusForbidden, notInATab)
		return
	case step == nil:
		refuseMinting(w, r, http.StatusForbidden, "The page that asked you to confirm is too old.")
		return
	}
	s, err := f.cookies.lookUp(ctx, step.Ticket)
	if err == nil {
		step.Ticket, err = f.Store.AddToken(ctx, s)
	}
	switch {
	case isSignedOut(err):
		refuseMinting(w, r, http.StatusForbidden, "You have been signed out since you were asked to confirm.")
		return
	case err != nil:
		f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
		return
	}
	f.audit(r, audit.TokenMinted, "token minted", s.User, step.Ticket.ID)
	step.User = s.User
	f.redirect(w, r, f.codeURL(r, step))
}
