package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// A host other than home gets its cookie in three steps. It sends the browser
// home with a handoffRequest. Home, once signed in, sends it back with a handoff.
// The host accepts that only from the browser that holds the key cookie, so it is
// of no use in another browser or on another host.

const handoffLifetime = time.Minute

type handoffRequest struct {
	destination
	Host    string `json:"host"`
	Key     string `json:"login"`
	Expires int64  `json:"expires"`
}

type handoff struct {
	destination
	Key     string          `json:"login"`
	Expires int64           `json:"expires"`
	Ticket  *session.Ticket `json:"ticket"`
}

// FormatVersion implements seal.Versioned.
func (h *handoff) FormatVersion() byte { return h.Ticket.FormatVersion() }

// requestHandoff is the first step.
func (f *loginFlow) requestHandoff(w http.ResponseWriter, r *request.Request, l *login) {
	sealed := sealText(f.Keys, "handoff request", &handoffRequest{l.destination, r.Hostname, l.Key, l.Expires})
	if len(sealed) > maxCookieBytes {
		f.failTooLong(w, r, fmt.Errorf("the return URL takes %d bytes once sealed", len(sealed)))
		return
	}
	f.redirect(w, r, f.hosts.at(f.hosts.home, startPath)+"?handoff="+url.QueryEscape(sealed))
}

// answerHandoff is the step at home.
func (f *loginFlow) answerHandoff(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	asked, err := seal.Open[handoffRequest](f.Keys.Load(), "handoff request", query.Get("handoff"))
	if err != nil || r.Hostname != f.hosts.home.host || !f.hosts.knows(r, asked.Host) {
		f.failHandoff(w, r)
		return
	}
	l := login{Host: asked.Host, HostKey: asked.Key}
	l.Return = asked.Return
	l.Renewal = asked.Renewal
	l.Wanted, l.StepUp = asked.Wanted, asked.StepUp
	if !f.readChoice(w, r, query, &l) {
		return
	}
	if ticket := f.requireTicket(ctx, w, r, l); ticket != nil {
		l.Begun = asked.Begun
		l.Restarted = asked.Restarted
		f.offerHandoff(w, r, &l, ticket)
	}
}

func (f *loginFlow) offerHandoff(w http.ResponseWriter, r *request.Request, l *login, ticket *session.Ticket) {
	offer := &handoff{l.destination, l.HostKey, time.Now().Add(handoffLifetime).Unix(), ticket}
	sealed := sealText(f.Keys, "handoff "+l.Host, offer)
	f.redirect(w, r, f.hosts.at(f.hosts.configured(l.Host), handoffPath)+"?ticket="+url.QueryEscape(sealed))
}

// acceptHandoff is the last step.
func (f *loginFlow) acceptHandoff(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	offer, err := seal.Open[handoff](f.Keys.Load(), "handoff "+r.Hostname, query.Get("ticket"))
	if err != nil {
		f.failHandoff(w, r)
		return
	}
	s := f.hosts.scopeOf(r.Hostname)
	l := &login{destination: offer.destination}
	if err := f.cookies.checkBinding(r, s, offer.Key, offer.Expires); err != nil {
		f.recoverLogin(ctx, w, r, l, f.staleLogin(err))
	} else if f.giveTicket(w, r, s, offer.Ticket) {
		f.finishLogin(w, r, s, l, offer.Ticket)
	}
}

func (f *loginFlow) failHandoff(w http.ResponseWriter, r *request.Request) {
	failed := f.staleLogin(errors.New("the hand-off is for another host, or the replicas have different cookie secrets"))
	failed.page.Actions = []pages.Action{{Label: "Start over", URL: r.Origin() + "/"}}
	f.fail(w, r, failed.result, failed.err, failed.page)
}
