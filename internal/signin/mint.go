package signin

import (
	"context"
	"fmt"
	"log/slog"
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

// This file mints command-line tokens, and has the steps that an agent's grant shares with them. An app's script on
// the same host can send any request with the cookie, so two things keep it out. The form that confirms goes only to
// a tab, on a page with an origin of its own. And the code leaves only in a redirect, which a script cannot read.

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
	// Agent is nil for a terminal.
	Agent *authorization `json:"agent,omitempty"`
}

func isChallenge(text string) bool { return len(text) == len(oauth2.S256ChallengeFromVerifier("")) }

func (s *mintStep) isFor(verifier string) bool {
	return s.Challenge == oauth2.S256ChallengeFromVerifier(verifier)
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

func (f *terminalFlow) refuseMinting(w http.ResponseWriter, r *request.Request, status int, cause, advice string) {
	f.Brand.Write(w, r, pages.Page{Status: status, Title: "No token was made", Text: cause, Advice: advice})
}

const loginAgain = "Run gateway login again."

const notInATab = "This page works only in a browser's own tab. If it is in one, an app on this host " +
	"has a service worker that stands between; use a private window."

// askToMint signs the person in, and asks them to confirm.
func (f *terminalFlow) askToMint(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	port, err := strconv.ParseUint(query.Get("port"), 10, 16)
	if !isChallenge(query.Get("challenge")) || err != nil && query.Has("port") {
		f.refuseMinting(w, r, http.StatusBadRequest, "The address is not complete. Copy all of it.", loginAgain)
		return
	}
	ticket, d := f.requirePerson(ctx, w, r, loginAgain)
	if ticket == nil {
		return
	}
	step := mintStep{Ticket: ticket, Challenge: query.Get("challenge"), Port: uint16(port), Long: query.Has("long")}
	confirm := f.hosts.at(originAsked(r), terminalapi.ConfirmPath)
	allow := pages.Action{Label: "Allow", URL: confirm, Post: true, Value: f.sealStep(r, mintForm, step)}
	f.Brand.Write(w, r, pages.Page{
		Status:   http.StatusOK,
		Title:    "Let your terminal in?",
		Text:     fmt.Sprintf("It will act as %s in every app on %s, until you sign out.", d.User(), r.Hostname),
		Advice:   "Go on only if you have just run gateway login yourself.",
		Actions:  []pages.Action{allow, {Label: "Decline", URL: f.declineURL(r, &step)}},
		Isolated: true,
	})
}

// requirePerson returns the ticket of a member who has the page in a tab. Otherwise it answers, and returns nil.
func (f *terminalFlow) requirePerson(
	ctx context.Context, w http.ResponseWriter, r *request.Request, advice string,
) (*session.Ticket, auth.Decision) {
	if !r.IsTopLevel() || !r.IsRead() {
		f.refuseMinting(w, r, http.StatusForbidden, notInATab, advice)
		return nil, auth.Decision{}
	}
	ticket := f.requireTicket(ctx, w, r, loginFor(r.URL()))
	if ticket == nil {
		return nil, auth.Decision{}
	}
	d := f.Decider.DecideMember(ctx, r, f.cookies)
	if d.Reason != auth.Admitted {
		f.SignInOrRefuse(ctx, w, r, &d)
		return nil, d
	}
	return ticket, d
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

func (f *terminalFlow) mint(ctx context.Context, w http.ResponseWriter, r *request.Request, form string) {
	if step := f.confirm(ctx, w, r, f.openStep(r, mintForm, form), loginAgain); step != nil {
		f.redirect(w, r, f.codeURL(r, step))
	}
}

// confirm takes a form, which is nil if it is not valid, and gives it a token's ticket in place of the session's.
// The form holds that, since an isolated page's POST carries no cookie. If it returns nil, it has answered.
func (f *terminalFlow) confirm(
	ctx context.Context, w http.ResponseWriter, r *request.Request, step *mintStep, advice string,
) *mintStep {
	switch origin := r.Get("Origin"); {
	case !r.IsTopLevel() || origin != "" && origin != "null" && origin != r.Origin():
		f.refuseMinting(w, r, http.StatusForbidden, notInATab, advice)
		return nil
	case step == nil:
		f.refuseMinting(w, r, http.StatusForbidden, "The page that asked you to confirm is too old.", advice)
		return nil
	}
	holder, about := session.Holder{Address: r.Hostname}, []slog.Attr{}
	if agent := step.Agent; agent != nil {
		holder = agent.Holder
		about = append(about, slog.String("agent", holder.Agent), slog.String("client_id", agent.Client),
			slog.String("resource", holder.Address))
	}
	s, err := f.cookies.lookUp(ctx, step.Ticket)
	if err == nil {
		step.Ticket, err = f.Store.AddToken(ctx, s, holder)
	}
	switch {
	case isSignedOut(err):
		f.refuseMinting(w, r, http.StatusForbidden, "You have been signed out since you were asked to confirm.", advice)
		return nil
	case err != nil:
		f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
		return nil
	}
	f.audit(r, audit.TokenMinted, "token minted", s.User, step.Ticket.ID, about...)
	step.User = s.User
	return step
}
