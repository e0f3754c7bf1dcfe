package auth

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/seal"
	"github.com/gateway/gateway/internal/session"
)

const (
	// maxTicketCacheBytes bounds the cache by the length of its cookies. Only
	// cookies that opened are kept, so anonymous traffic cannot fill it.
	maxTicketCacheBytes = 16 << 20
	// maxTicketTries allows for a stale or planted cookie of the same name.
	maxTicketTries = 4
)

var errNoCookie = errors.New("no valid session cookie")

// isSignedOut reports whether an error of sessionOf means that signing in would help.
func isSignedOut(err error) bool {
	return errors.Is(err, session.ErrEnded) || errors.Is(err, errNoCookie)
}

type cookieKey struct{ scope, value string }

// An openedTicket saves decrypting a cookie again. Whether its session still
// stands is asked of the store each time.
type openedTicket struct {
	ring   *seal.Keyring
	ticket *session.Ticket
}

func newTicketCache() *otter.Cache[cookieKey, openedTicket] {
	return otter.Must(&otter.Options[cookieKey, openedTicket]{
		MaximumWeight: maxTicketCacheBytes,
		Weigher: func(key cookieKey, opened openedTicket) uint32 {
			size := len(key.value)
			for _, group := range opened.ticket.Groups {
				size += len(group)
			}
			return uint32(min(size, math.MaxInt32)) //nolint:gosec // bounded by min
		},
	})
}

// sessionOf returns the request's session. It fails with errNoCookie, with
// session.ErrEnded, or with the store's own error.
func (g *Gate) sessionOf(ctx context.Context, r *request.Request) (*session.Session, error) {
	_, s, err := g.liveTicket(ctx, r)
	return s, err
}

func (g *Gate) liveTicket(ctx context.Context, r *request.Request) (*session.Ticket, *session.Session, error) {
	err := errNoCookie
	for ticket := range g.ticketsOf(r) {
		var s *session.Session
		if s, err = g.Store.Lookup(ctx, ticket); !errors.Is(err, session.ErrEnded) {
			return ticket, s, err
		}
	}
	return nil, nil, err
}

// ticketsOf yields the tickets in the request's validly sealed cookies.
func (g *Gate) ticketsOf(r *request.Request) iter.Seq[*session.Ticket] {
	return func(yield func(*session.Ticket) bool) {
		s := g.scopeOf(r.Hostname)
		wanted, tries := g.sessionCookie(s), 0
		for name, value := range r.Cookies() {
			var ticket *session.Ticket
			switch {
			case name == wanted:
				ticket = g.openTicket(s, value)
			case g.DropIn != nil && name == g.DropIn.OldCookie:
				ticket = g.DropIn.OpenOld(value, s.name)
			default:
				continue
			}
			if tries++; ticket != nil && !yield(ticket) || tries == maxTicketTries {
				return
			}
		}
	}
}

func (g *Gate) openTicket(s scope, value string) *session.Ticket {
	ring := g.Keys.Load()
	if opened, found := g.tickets.GetIfPresent(cookieKey{s.name, value}); found && opened.ring == ring {
		return opened.ticket
	}
	ticket, err := seal.Open[session.Ticket](ring, s.purpose("session"), value)
	if err != nil {
		return nil
	}
	// Cloned, or the key would hold the whole Cookie header in memory.
	g.tickets.Set(cookieKey{strings.Clone(s.name), strings.Clone(value)}, openedTicket{ring, ticket})
	return ticket
}

// A tooLargeError means that a browser would drop the session cookie.
type tooLargeError struct{ size, groups int }

func (e *tooLargeError) Error() string {
	return fmt.Sprintf("an identity with %d groups needs a cookie of %d bytes, and the limit is %d; "+
		"use --session-store kubernetes, or have the provider send fewer groups", e.groups, e.size, maxCookieBytes)
}

func (g *Gate) setTicket(w http.ResponseWriter, s scope, ticket *session.Ticket) error {
	value, err := seal.Seal(g.Keys.Load(), s.purpose("session"), ticket)
	if err != nil {
		return err
	}
	name := g.sessionCookie(s)
	if size := len(name) + len(value); size > maxCookieBytes {
		return &tooLargeError{size, len(ticket.Groups)}
	}
	g.setCookie(w, s, name, value, time.Until(ticket.Expires))
	return nil
}

// ClearEnded clears a cookie whose session the decision found to have ended, and
// reports whether it did. The cookie store would take it again after a restart.
func (g *Gate) ClearEnded(w http.ResponseWriter, r *request.Request, d *Decision) bool {
	ended := errors.Is(d.cause, session.ErrEnded)
	if ended {
		g.clearSession(w, r)
	}
	return ended
}

func (g *Gate) clearSession(w http.ResponseWriter, r *request.Request) {
	s := g.scopeOf(r.Hostname)
	g.clearCookie(w, s, g.sessionCookie(s))
	if g.DropIn != nil {
		// The old program gave its cookie a Domain even where it was for one host.
		g.clearCookie(w, scope{s.name, true}, g.DropIn.OldCookie)
	}
}
