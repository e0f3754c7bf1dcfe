package signin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

const (
	// maxTicketCacheBytes bounds the cache by its cookies and their tickets. Only
	// cookies that opened are kept, so anonymous traffic cannot fill it.
	maxTicketCacheBytes = 24 << 20
	// ticketBytes is what an entry takes beside its cookie and groups. A short cookie is the lesser part.
	ticketBytes = 600
	// maxTicketTries allows for a stale or planted cookie of the same name.
	maxTicketTries = 4
)

var errNoCookie = errors.New("no valid session cookie")

// isSignedOut reports whether an error of liveTicket means that signing in would help.
func isSignedOut(err error) bool {
	return errors.Is(err, session.ErrEnded) || errors.Is(err, session.ErrOverdue) ||
		errors.Is(err, session.ErrIdle) || errors.Is(err, errNoCookie)
}

// errProviderGone clears no cookie, since this replica may only be late to read the providers.
var errProviderGone = fmt.Errorf("%w: its provider is not one of this site's", errNoCookie)

// lookUp is the store's Lookup, for the sessions of the providers that there are now.
func (j *cookieJar) lookUp(ctx context.Context, ticket *session.Ticket) (*session.Session, error) {
	s, err := j.store.Lookup(ctx, ticket)
	switch {
	case s != nil && !j.providers.Knows(&s.Identity):
		return nil, errProviderGone
	case errors.Is(err, session.ErrIdle):
		return nil, fmt.Errorf("session %s: %w", ticket.ID, err)
	}
	return s, err
}

type cookieKey struct{ kind, scope, value string }

// An openedTicket saves decrypting a cookie again. The store is still asked each
// time whether its session is live.
type openedTicket struct {
	ring   *seal.Keyring
	ticket *session.Ticket
}

func newTicketCache() *cache.Cache[cookieKey, openedTicket] {
	return cache.NewSized(maxTicketCacheBytes, func(key cookieKey, opened openedTicket) int {
		size := ticketBytes + len(key.value)
		for _, group := range opened.ticket.Groups {
			size += len(group)
		}
		return size
	})
}

// Identify implements auth.Identifier.
func (j *cookieJar) Identify(ctx context.Context, r *request.Request) auth.Caller {
	ticket, s, err := j.liveTicket(ctx, r)
	renewalDue := s != nil && j.wantsRenewal(ctx, r, ticket, s)
	switch {
	case err == nil:
		return auth.Caller{Session: s, RenewalDue: renewalDue}
	case errors.Is(err, session.ErrIdle):
		return auth.Caller{Unknown: auth.Idle, Cause: err}
	case isSignedOut(err):
		return auth.Caller{Unknown: auth.SignedOut, Cause: err, RenewalDue: renewalDue}
	}
	return auth.Caller{Unknown: auth.Unavailable, Cause: err}
}

// liveTicket returns the request's session. It fails with an error for which isSignedOut
// holds, or with the store's own. With session.ErrOverdue it returns the session too.
func (j *cookieJar) liveTicket(ctx context.Context, r *request.Request) (*session.Ticket, *session.Session, error) {
	err := errNoCookie
	var overdueTicket *session.Ticket
	var overdue *session.Session
	for ticket := range j.ticketsOf(r) {
		var s *session.Session
		s, err = j.lookUp(ctx, ticket)
		switch {
		case errors.Is(err, session.ErrOverdue):
			overdueTicket, overdue = ticket, s
		case err == nil || !isSignedOut(err):
			return ticket, s, err
		}
	}
	if overdue != nil {
		return overdueTicket, overdue, session.ErrOverdue
	}
	return nil, nil, err
}

func (j *cookieJar) hasTicket(r *request.Request) bool {
	for range j.ticketsOf(r) {
		return true
	}
	return false
}

// ticketsOf yields the tickets in the request's validly sealed cookies.
func (j *cookieJar) ticketsOf(r *request.Request) iter.Seq[*session.Ticket] {
	return func(yield func(*session.Ticket) bool) {
		s := j.hosts.scopeOf(r.Hostname)
		wanted := j.sessionCookie(s)
		tries := 0
		for name, value := range r.Cookies() {
			var ticket *session.Ticket
			switch {
			case name == wanted:
				ticket = j.openTicket("session", s, value)
			case name == j.names.Foreign && name != "":
				ticket = j.names.OpenForeign(value, s.name)
			default:
				continue
			}
			tries++
			if ticket != nil && !yield(ticket) || tries == maxTicketTries {
				return
			}
		}
	}
}

// openTicket returns nil unless the value was sealed as this kind, for the scope.
func (j *cookieJar) openTicket(kind string, s scope, value string) *session.Ticket {
	ring := j.keys.Load()
	if opened, found := j.opened.Get(cookieKey{kind, s.name, value}); found && opened.ring == ring {
		return opened.ticket
	}
	ticket, err := seal.Open[session.Ticket](ring, s.purpose(kind), value)
	if err != nil {
		return nil
	}
	// Cloned, or the key would hold the whole Cookie header in memory.
	j.opened.Set(cookieKey{kind, strings.Clone(s.name), strings.Clone(value)}, openedTicket{ring, ticket})
	return ticket
}

// setTicket fails for a session cookie that is so large that a browser would drop it.
func (j *cookieJar) setTicket(w http.ResponseWriter, s scope, ticket *session.Ticket) error {
	value, err := seal.Seal(j.keys.Load(), s.purpose("session"), ticket)
	if err != nil {
		return err
	}
	name := j.sessionCookie(s)
	if size := len(name) + len(value); size > maxCookieBytes {
		return fmt.Errorf("an identity with %d groups needs a cookie of %d bytes, and the limit is %d; "+
			"use --session-store kubernetes or valkey, or have the provider send fewer groups",
			len(ticket.Groups), size, maxCookieBytes)
	}
	j.setCookie(w, s, name, value, time.Until(ticket.Expires))
	return nil
}

func (j *cookieJar) clearSession(w http.ResponseWriter, r *request.Request) {
	s := j.hosts.scopeOf(r.Hostname)
	j.clearCookie(w, s, j.sessionCookie(s))
	if j.names.Foreign != "" {
		// The other program gave its cookie a Domain even where it was for one host.
		j.clearCookie(w, scope{s.name, true}, j.names.Foreign)
	}
}
