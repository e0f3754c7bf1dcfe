package auth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/seal"
	"github.com/gateway/gateway/internal/session"
)

// A host other than home gets its cookie in three steps. It begins a login and
// sends the browser home with a handoffRequest. Home, once signed in, sends it
// back with a handoff. The host takes that only along with the login's cookie,
// so it is of no use in another browser or on another host.

const handoffLifetime = time.Minute

type handoffRequest struct {
	Host    string `json:"host"`
	Login   string `json:"login"`
	Expires int64  `json:"expires"`
}

type handoff struct {
	Login   string          `json:"login"`
	Expires int64           `json:"expires"`
	Ticket  *session.Ticket `json:"ticket"`
}

var errStaleHandoff = errors.New("the hand-off between hosts has expired, or the replicas have different cookie secrets")

func (g *Gate) handoffRequestURL(r *Request, l *login) (string, error) {
	sealed, err := seal.Seal(g.Keys.Load(), "handoff request", &handoffRequest{r.Hostname, l.id, l.Expires})
	return g.at(g.home, startPath) + "?handoff=" + url.QueryEscape(sealed), err
}

// offerHandoff is the step at home.
func (g *Gate) offerHandoff(ctx context.Context, w http.ResponseWriter, r *Request, sealed string) {
	request, err := seal.Open[handoffRequest](g.Keys.Load(), "handoff request", sealed)
	if err != nil || time.Now().Unix() > request.Expires || r.Hostname != g.home.host || !g.knows(r, request.Host) {
		g.failStale(w, r, errStaleHandoff)
		return
	}
	ticket := g.requireTicket(ctx, w, r, r.url())
	if ticket == nil {
		return
	}
	offer := &handoff{request.Login, time.Now().Add(handoffLifetime).Unix(), ticket}
	if sealed, err = seal.Seal(g.Keys.Load(), "handoff "+request.Host, offer); err != nil {
		g.failStale(w, r, err)
		return
	}
	g.redirect(w, r, g.at(g.configured(request.Host), handoffPath)+"?ticket="+url.QueryEscape(sealed))
}

// acceptHandoff is the last step.
func (g *Gate) acceptHandoff(w http.ResponseWriter, r *Request, query url.Values) {
	offer, err := seal.Open[handoff](g.Keys.Load(), "handoff "+r.Hostname, query.Get("ticket"))
	if err != nil || time.Now().Unix() > offer.Expires {
		g.failStale(w, r, errStaleHandoff)
		return
	}
	s := g.scopeOf(r.Hostname)
	l, err := g.takeLogin(w, r, s, offer.Login)
	if err != nil {
		g.failStale(w, r, err)
		return
	}
	g.giveTicket(w, r, s, offer.Ticket, l)
}
