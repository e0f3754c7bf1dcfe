package routes

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"regexp"
	"slices"

	"github.com/gateway/gateway/internal/expand"
)

// Traffic is what is done with an allowed request, beyond passing it on. The proxy takes
// the steps in the order of the fields, with the Policy's Guards after the limits.
type Traffic struct {
	// RefusesClimbs refuses a path that could be read as going above the root.
	RefusesClimbs bool

	CORS    *CORS
	Answers []Answer // the first whose condition holds is given
	Rewrite *Rewrite
	// CutSlash takes a final slash off the path in the redirect to HTTPS.
	CutSlash bool

	RateLimits []RateLimit
	// MaxPerAddress, if set, bounds the requests that one address has under way.
	MaxPerAddress int
	// Unlimited addresses are spared MaxPerAddress, and the limits that go by address alone.
	Unlimited []netip.Prefix

	Maintenance string
	// Final, if set, takes the place of a backend.
	Final   *Answer
	Mirrors []Mirror

	// Shares, if any, take the place of the backend.
	Shares   []Share
	Canary   *Canary
	Affinity *Affinity
	Standby  *Standby
	Retry    *Retry
	// EndsTLS, on a route of connections, has the gateway decrypt them.
	EndsTLS []*tls.Certificate

	Host            expand.Text // for the backend; empty for the client's
	DropUnderscores bool        // no header with one in its name reaches the backend
	RequestHeaders  []HeaderEdit
	ResponseHeaders []HeaderEdit
	// These replace, in the backend's answer: the start of Location and Refresh, a cookie's
	// whole Domain, and the start of its Path.
	Location, CookieDomain, CookiePath *Replacement
}

// NeedsNoBackend reports whether every request gets an answer of the route's own.
func (t *Traffic) NeedsNoBackend() bool {
	always := func(a Answer) bool { return a.If == nil }
	return t != nil && (t.Final != nil || t.Maintenance != "" || slices.ContainsFunc(t.Answers, always))
}

// Refuses reports whether one of the Answers turns requests away, and so is a guard.
func (t *Traffic) Refuses() bool {
	return t != nil && slices.ContainsFunc(t.Answers, func(a Answer) bool { return a.Status >= http.StatusBadRequest })
}

// StatusClose, in an Answer, closes the connection without one.
const StatusClose = 444

// An Answer is a reply that needs no backend.
type Answer struct {
	If       *Condition // nil for always
	Status   int
	Location expand.Text
	// KeepQuery adds the request's query to Location, and CutSlash takes a final slash off its path.
	KeepQuery, CutSlash bool
	Body                expand.Text
}

// A Condition holds if the value matches. What it captures can be used by its Answer.
type Condition struct {
	Value   expand.Text
	Matches *regexp.Regexp
	Negated bool
}

// A Rewrite replaces the whole path.
type Rewrite struct {
	Path expand.Text
	// Under is the prefix that every reading of the result must stay under.
	Under string
}

// A HeaderEdit replaces a header, or removes it if the value comes out empty.
type HeaderEdit struct {
	Name   string // canonical
	Value  expand.Text
	Append bool // the lines that are there stay
	When   Occasion
}

// An Occasion says which responses a HeaderEdit is for.
type Occasion uint8

// The occasions.
const (
	Always    Occasion = iota
	OnSuccess          // see IsSuccess
	OverHTTPS
)

// IsSuccess reports whether a status is one that caches and browsers take for a page or a redirect.
func IsSuccess(status int) bool {
	return slices.Contains([]int{200, 201, 204, 206, 301, 302, 303, 304, 307, 308}, status)
}

// IsRedirect reports whether a status sends a client on to the answer's Location.
func IsRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

// A Replacement puts one text in the place of another.
type Replacement struct{ From, To expand.Text }

// CORS has the gateway answer for an app which other origins may call.
type CORS struct {
	// Origins are echoed if they match. If it is nil, "*" is sent.
	Origins *regexp.Regexp
	Headers []HeaderEdit // that go with an allowed origin
	// OnlyPreflights answers those, from whatever origin, and leaves any other OPTIONS to the backend.
	OnlyPreflights bool
}

// A RateLimit is a token bucket for each caller.
type RateLimit struct {
	PerSecond float64
	Burst     int
	// ByAddress counts each address, even where the caller is known.
	ByAddress bool
	Status    int
}
