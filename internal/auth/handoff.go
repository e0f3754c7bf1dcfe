package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/seal"
	"github.com/gateway/gateway/internal/session"
)

// A host other than home gets its cookie in three steps. It sends the browser
// home with a handoffRequest. Home, once signed in, sends it back with a handoff.
// The host takes that only from the browser with the key, so it is of no use in
// another browser or on another host.

const handoffLifetime = time.Minute

type handoffRequest struct {
	destination
	Host    string `json:"host"`
	Key     string `json:"login"` // in format 1, the end of a login cookie's name
	Expires int64  `json:"expires"`
}

type handoff struct {
	destination
	Key     string          `json:"login"`
	Expires int64           `json:"expires"`
	Ticket  *session.Ticket `json:"ticket"`
}

// requestHandoff is the first step.
func (g *Gate) requestHandoff(w http.ResponseWriter, r *request.Request, l *login) {
	sealed := sealText(g, "handoff request", &handoffRequest{l.destination, r.Hostname, l.Key, l.Expires})
	if len(sealed) > maxCookieBytes {
		g.failTooLong(w, r, fmt.Errorf("the return URL takes %d bytes once sealed", len(sealed)))
		return
	}
	g.redirect(w, r, g.at(g.home, startPath)+"?handoff="+url.QueryEscape(sealed))
}

// answerHandoff is the step at home.
func (g *Gate) answerHandoff(ctx context.Context, w http.ResponseWriter, r *request.Request, sealed string) {
	asked, err := seal.Open[handoffRequest](g.Keys.Load(), "handoff request", sealed)
	if err != nil || r.Hostname != g.home.host || !g.knows(r, asked.Host) {
		g.failHandoff(w, r)
		return
	}
	l := login{Host: asked.Host, HostKey: asked.Key}
	l.Return = cmp.Or(asked.Return, g.configured(asked.Host).String()+"/")
	if ticket := g.requireTicket(ctx, w, r, l); ticket != nil {
		l.Begun, l.Restarted = asked.Begun, asked.Restarted
		g.offerHandoff(w, r, &l, ticket)
	}
}

func (g *Gate) offerHandoff(w http.ResponseWriter, r *request.Request, l *login, ticket *session.Ticket) {
	offer := &handoff{l.destination, l.HostKey, time.Now().Add(handoffLifetime).Unix(), ticket}
	sealed := sealText(g, "handoff "+l.Host, offer)
	g.redirect(w, r, g.at(g.configured(l.Host), handoffPath)+"?ticket="+url.QueryEscape(sealed))
}

// acceptHandoff is the last step.
func (g *Gate) acceptHandoff(ctx context.Context, w http.ResponseWriter, r *request.Request, query url.Values) {
	offer, err := seal.Open[handoff](g.Keys.Load(), "handoff "+r.Hostname, query.Get("ticket"))
	if err != nil {
		g.failHandoff(w, r)
		return
	}
	s := g.scopeOf(r.Hostname)
	l := g.loginInCookie(r, s, offer.Key)
	if l != nil {
		err = checkExpiry(offer.Expires)
	} else {
		l = &login{destination: offer.destination}
		l.Return = cmp.Or(l.Return, r.Origin()+"/")
		err = g.checkBinding(r, s, offer.Key, offer.Expires)
	}
	if err != nil {
		g.recoverLogin(ctx, w, r, l, g.staleLogin(err))
	} else if g.giveTicket(w, r, s, offer.Ticket) {
		g.finishLogin(w, r, s, l, offer.Ticket)
	}
}

func (g *Gate) failHandoff(w http.ResponseWriter, r *request.Request) {
	f := g.staleLogin(errors.New("the hand-off is for another host, or the replicas have different cookie secrets"))
	f.page.Actions = []pages.Action{{Label: "Start over", URL: r.Origin() + "/"}}
	g.fail(w, r, f.result, f.err, f.page)
}
