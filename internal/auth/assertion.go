package auth

import (
	"strings"
	"time"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

const (
	assertionLifetime = 5 * time.Minute
	// assertionReuse leaves an app a minute for its clock, and for calls of its own.
	assertionReuse        = assertionLifetime - time.Minute
	maxAssertionCacheSize = 16 << 20
)

// An assertionKey holds all that an assertion depends on. A session that changes is a new pointer.
type assertionKey struct {
	ring           *seal.Keyring
	session        *session.Session
	authentication *session.Authentication
	app            routes.SourceKey
	client         string
	policy         *routes.Policy // only if it chooses among the groups
}

type assertion struct {
	text   string
	signed time.Time
}

type assertionClaims struct {
	Issuer   string   `json:"iss"`
	Audience string   `json:"aud"`
	Subject  string   `json:"sub"`
	User     string   `json:"preferred_username"`
	Email    string   `json:"email"`
	Groups   []string `json:"groups"`
	Kind     string   `json:"kind"`
	Provider string   `json:"provider,omitempty"`
	Client   string   `json:"client_id,omitempty"`
	ACR      string   `json:"acr,omitempty"`
	AuthTime int64    `json:"auth_time,omitempty"`
	IssuedAt int64    `json:"iat"`
	Expires  int64    `json:"exp"`
}

func newAssertionCache() *cache.Cache[assertionKey, assertion] {
	return cache.NewSized(maxAssertionCacheSize, func(_ assertionKey, a assertion) int { return len(a.text) })
}

// assert returns a signed statement of who is calling, which is good for the route's app alone.
func (a *Decider) assert(r *request.Request, d *Decision) (string, error) {
	s, groups := d.Session, a.groups(r, d)
	key := assertionKey{ring: a.Keys.Load(), session: s, authentication: d.Authentication(),
		app: d.Route.ID.Source.SourceKey, client: d.Client()}
	if len(groups) < len(s.Groups) {
		key.policy = d.Route.Policy
	}
	now := time.Now()
	if known, found := a.assertions.Get(key); found && now.Sub(known.signed) < assertionReuse {
		return known.text, nil
	}
	claims := &assertionClaims{
		Issuer:   a.URL,
		Audience: key.app.Object.String(),
		Subject:  s.Subject,
		User:     s.User,
		Email:    s.VerifiedEmail(),
		Groups:   append([]string{}, groups...),
		Kind:     "user",
		Provider: s.ProviderName(),
		Client:   key.client,
		IssuedAt: now.Unix(),
		Expires:  min(now.Add(assertionLifetime).Unix(), s.Expires.Unix()+1),
	}
	if how := key.authentication; how != nil {
		claims.ACR, claims.AuthTime = strings.Join(how.ACR, " "), max(0, how.At.Unix())
	}
	if key.app.Cluster != "" { // or an object of the same name there would get what is good here
		claims.Audience = key.app.Cluster + ":" + claims.Audience
	}
	if s.Machine != "" {
		claims.Subject = s.Machine
		claims.Kind = "machine"
	}
	text, err := seal.Sign(key.ring, claims)
	if err == nil {
		a.assertions.Set(key, assertion{text, now})
	}
	return text, err
}
