// Package session holds the record of a sign-in, and the stores that keep it.
// The JSON names in this package are a stored format: they never change.
package session

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
)

// ErrEnded means that the session is over, and a new sign-in would help. An error
// from a Store that is none of this, ErrOverdue and ErrIdle means that the store could not tell.
var ErrEnded = errors.New("the session has ended")

// A Session is one sign-in, shared by every host. It never changes; a refresh
// makes a new value with the same ID.
type Session struct {
	ID       string    `json:"id"`
	Expires  time.Time `json:"expires"`
	Created  time.Time `json:"created,omitzero"`
	Identity `json:"identity,omitzero"`
	// ProviderSession is the provider's sid claim.
	ProviderSession string `json:"sid,omitempty"`
	// Checked is when the provider last vouched for all of the Identity. The first release leaves it out.
	Checked time.Time `json:"checked,omitzero"`
	// Authentications are the sign-in and its step-ups, the latest first.
	Authentications []Authentication `json:"authn,omitempty"`
	// Active is when the person last did something, as far as has been stored. Only an idle timeout sets it.
	Active time.Time `json:"active,omitzero"`
}

// New starts a session for what the provider granted to a browser, whose ID is
// in lower-case letters and digits.
func New(grant *Grant, browser string, lifetime time.Duration) *Session {
	now := time.Now().UTC()
	return &Session{
		ID:              NewID(browser),
		Created:         now,
		Checked:         now,
		Expires:         now.Add(lifetime),
		Identity:        grant.Identity,
		ProviderSession: grant.ProviderSession,
		Authentications: addAuthentication(nil, grant.Authentication),
	}
}

// NewID returns an ID for a session of a browser. It is also a valid Kubernetes name.
func NewID(browser string) string { return browser + "-" + strings.ToLower(rand.Text()) }

// renewed returns the session as a later grant describes it, with the same expiry.
func (s *Session) renewed(grant *Grant) *Session {
	next := *s
	next.Identity = grant.Identity
	next.ProviderSession = grant.ProviderSession
	next.Checked = time.Now().UTC()
	next.Authentications = addAuthentication(s.Authentications, grant.Authentication)
	return &next
}

// size estimates the bytes that a session holds.
func (s *Session) size() int {
	const fixed, perGroup = 512, 16
	size := fixed
	for _, group := range s.Groups {
		size += perGroup + len(group)
	}
	for _, values := range s.Claims {
		for _, value := range values {
			size += perGroup + len(value)
		}
	}
	return size
}

func (s *Session) timeLeft(lifetime time.Duration) time.Duration {
	return min(time.Until(s.Expires), lifetime-time.Since(s.Created))
}

// BrowserOf returns the browser that began a session, or "" if its ID names none.
// It is part of the ID because an older release would drop a separate field when it rewrites a session.
func BrowserOf(id string) string {
	browser, _, found := strings.Cut(id, "-")
	if !found {
		return ""
	}
	return browser
}

// A Ticket is what the cookie holds: a session's ID and expiry, and as much
// of the rest as its store does not keep.
type Ticket Session

// isWhole reports whether a ticket holds its whole session, as those of the cookie store do.
func (t *Ticket) isWhole() bool { return t.User != "" }

// Tokens are the provider's tokens that outlive the sign-in.
type Tokens struct {
	ID      string `json:"id,omitempty"` // the hint for signing out at the provider
	Refresh string `json:"refresh,omitempty"`
	// UserInfoClaims names the claims in use that the user endpoint has given for
	// this session. If it later leaves one out, the person has lost it.
	UserInfoClaims []string `json:"userinfo,omitempty"`
	// SecretInBody tells other replicas that the provider took the client secret as a form
	// field. They cannot always find out: Glewlwyd revokes a token that is sent the wrong way.
	SecretInBody bool `json:"post,omitempty"`

	// The rest is kept only if some apps may be given tokens.
	Access        string    `json:"access,omitempty"`
	AccessExpires time.Time `json:"accessExpires,omitzero"` // zero if the provider does not say
	IDExpires     time.Time `json:"idExpires,omitzero"`
	RenewAt       time.Time `json:"renewAt,omitzero"`
}

// A Grant is the outcome of a sign-in or a refresh at the provider.
type Grant struct {
	Identity        Identity
	ProviderSession string
	Tokens          Tokens
	Authentication  Authentication // a refresh has none
	// StaleGroups says that a refresh did not confirm the groups, which are those of an earlier ID token.
	StaleGroups bool
}

// A Selector picks sessions by the first of its fields that is set.
type Selector struct{ Browser, ProviderSession, Subject string }

// A Store keeps sessions. Callbacks that race can give a browser several, so a
// store ends those together, and lets a browser hold only one person's sessions.
type Store interface {
	// Create keeps a new session, ends those of other people in its browser, and
	// returns what the cookie should hold.
	Create(ctx context.Context, s *Session, tokens Tokens) (*Ticket, error)
	// Renew gives a live session what a later sign-in of the same person granted.
	Renew(ctx context.Context, s *Session, grant *Grant) (*Ticket, error)
	// Lookup returns the session of a ticket that was validly sealed. It does so with ErrOverdue too.
	Lookup(ctx context.Context, ticket *Ticket) (*Session, error)
	// Reload makes the next Lookup see what another replica has just written.
	Reload(ctx context.Context, ticket *Ticket)
	// Touch notes that a session's person has done something. It does not wait.
	Touch(s *Session)
	// IsDue reports whether the browser with a ticket that Lookup has found should renew it at the provider.
	IsDue(ticket *Ticket) bool
	// StandsFor returns how long time alone will not change what Lookup says of a session, nor call for a refresh.
	StandsFor(s *Session) time.Duration
	// End ends a session and the others of its browser. It returns the ID token if the store has it.
	End(ctx context.Context, ticket *Ticket) (idToken string, err error)
	// EndAll ends the selected sessions.
	EndAll(ctx context.Context, selected Selector) error
	// UserOf returns whose session a ticket is for, or "" if it has ended. It begins no refresh.
	UserOf(ctx context.Context, ticket *Ticket) string

	// AddToken returns a second ticket for a live session. It ends with the session, or alone by EndToken.
	AddToken(ctx context.Context, s *Session, holder Holder) (*Ticket, error)
	EndToken(ctx context.Context, token *Ticket) error
	// Spend uses up a token's serials as far as this one. It ends the token, with ErrReused, if that one was used up.
	Spend(ctx context.Context, token *Ticket, serial int) error
	// TokensOf lists those of all a person's sessions.
	TokensOf(ctx context.Context, id *Identity) ([]Token, error)

	// Enroll notes a sign-in in the person's record. It fails with ErrBlocked or ErrNameTaken if they may not sign in.
	Enroll(ctx context.Context, id *Identity) error
	// Standing returns ErrBlocked for a caller who is blocked, and ErrRevoked for a JWT
	// from before a revocation. It does no I/O.
	Standing(s *Session) error
}
