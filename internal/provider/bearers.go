package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// The issuers' names that --machine-issuer cannot give.
const (
	OwnIssuer     = routes.DefaultProvider
	ClusterIssuer = "kubernetes"
)

const (
	maxBearers = 10_000
	// bearerRecheck bounds how long a cached token outlives its signing key.
	bearerRecheck = 5 * time.Minute
)

// A Bearer is whom a JWT stands for. Whether it is for the right audience depends on the route.
type Bearer struct {
	Session   *session.Session // with no ID, and created when the token was issued
	Audiences []string

	recheck time.Time
}

func bearerOf(token *oidc.IDToken, identity session.Identity) *Bearer {
	return &Bearer{
		Session:   &session.Session{Identity: identity, Created: token.IssuedAt, Expires: token.Expiry},
		Audiences: token.Audience,
		recheck:   time.Now().Add(min(time.Until(token.Expiry), bearerRecheck)),
	}
}

// Bearers verifies the JWTs of all configured issuers. A token only chooses among those.
type Bearers struct {
	people   *Directory
	cluster  *Issuer            // nil if ServiceAccounts are not accepted
	others   map[string]*Issuer // by URL
	verified *cache.Cache[[sha256.Size]byte, *Bearer]
}

// NewBearers returns a verifier. It makes no call.
func NewBearers(people *Directory, cluster *Issuer, others []*Issuer) *Bearers {
	b := &Bearers{people: people, cluster: cluster, others: map[string]*Issuer{}}
	for _, issuer := range others {
		b.others[issuer.url] = issuer
	}
	b.verified = cache.New[[sha256.Size]byte, *Bearer](maxBearers)
	return b
}

// Verify fails with ErrUnavailable if the token could not be judged.
func (b *Bearers) Verify(ctx context.Context, raw string) (*Bearer, error) {
	digest := sha256.Sum256([]byte(raw))
	if known, found := b.verified.Get(digest); found && time.Now().Before(known.recheck) &&
		b.people.Knows(&known.Session.Identity) {
		return known, nil
	}
	bearer, err := b.verifyAtIssuer(ctx, raw)
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return nil, fmt.Errorf("the token expired at %s", expired.Expiry.UTC().Format(time.RFC3339))
	}
	if err != nil {
		return nil, err
	}
	if id := &bearer.Session.Identity; id.Machine != "" {
		id.Claims = keptClaims(b.people.own.config.Mapping.Keep, unverified(raw, jwtPayload)) // it has been verified
	}
	b.verified.Set(digest, bearer)
	return bearer, nil
}

// Claimed returns the issuer and audiences that a JWT claims, if that issuer is a configured one.
// Nothing is verified, so it may only be used to withhold the token.
func (b *Bearers) Claimed(raw string) (issuer string, audiences []string) {
	claimed := unverified(raw, jwtPayload)
	issuer = text(claimed["iss"])
	isCluster := claimed[serviceAccountClaim] != nil && b.cluster != nil
	if !b.IssuesToPeople(issuer) && b.others[issuer] == nil && !isCluster {
		return "", nil
	}
	return issuer, machineAudiences(claimed)
}

// IssuesToPeople reports whether an issuer's tokens may stand for people. All others' stand for machines.
func (b *Bearers) IssuesToPeople(issuer string) bool { return b.people.byIssuer(issuer) != nil }

func (b *Bearers) verifyAtIssuer(ctx context.Context, raw string) (*Bearer, error) {
	claimed := unverified(raw, jwtPayload)
	issuer := text(claimed["iss"])
	ofPeople := b.people.byIssuer(issuer)
	switch {
	case claimed == nil:
		return nil, errors.New("the token is neither a JWT nor one from gateway login")
	case ofPeople != nil:
		return ofPeople.VerifyBearer(ctx, raw)
	case b.others[issuer] != nil:
		return b.others[issuer].verify(ctx, raw)
	case claimed[serviceAccountClaim] != nil && b.cluster != nil:
		return b.cluster.verify(ctx, raw)
	case claimed[serviceAccountClaim] != nil:
		return nil, errors.New("the token is a ServiceAccount's, and --service-accounts is off")
	}
	return nil, fmt.Errorf("the token's issuer, %.100q, is neither --oidc-issuer nor a --machine-issuer, "+
		"nor in --providers", issuer)
}
