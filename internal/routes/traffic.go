package routes

import (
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
	Final  *Answer
	Mirror *Mirror

	Canary   *Canary
	Affinity *Affinity
	Standby  *Standby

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

// A Replacement puts one text in the place of another.
type Replacement struct{ From, To expand.Text }

// CORS has the gateway answer for an app which other origins may call.
type CORS struct {
	// Origins are echoed if they match. If it is nil, "*" is sent.
	Origins *regexp.Regexp
	Headers []HeaderEdit // that go with an allowed origin
}

// A RateLimit is a token bucket for each caller.
type RateLimit struct {
	PerSecond float64
	Burst     int
	// ByAddress counts each address, even where the caller is known.
	ByAddress bool
	Status    int
}

// An Affinity keeps related requests on one endpoint, by a cookie or else by a key.
type Affinity struct {
	// Cookie lacks its value. If it has no path, it gets the one that matched.
	Cookie *http.Cookie
	// Expires gives the cookie a date, so many seconds on.
	Expires int
	// Rebalances lets new endpoints take over their share of the cookies.
	Rebalances bool
	Key        expand.Text
	// Subset, if set, spreads a key over so many endpoints.
	Subset int
}

// A Canary takes some of a route's requests.
type Canary struct {
	Backend Backend
	// Header decides by "always" or "never", or else by matching HeaderMatches. Cookie decides after it.
	Header        string
	HeaderMatches *regexp.Regexp
	Cookie        string
	Weight, Total int
}

// A Standby serves when the backend has no endpoint, and gives the pages for some statuses.
type Standby struct {
	Backend  Backend
	Statuses []int
	// SparesBackend leaves the backend's own answers as they are.
	SparesBackend bool
	Headers       []HeaderEdit // that tell it of the request
}

// A Mirror gets a copy of each request. Its answer is discarded.
type Mirror struct {
	Callout
	HostHeader expand.Text // empty for the URL's
	WithBody   bool
}

// A Callout is a URL that the gateway calls for a request.
type Callout struct {
	Scheme       string
	Host, Target expand.Text // Host has no port
	// Routed has a public route take the call, if the table has the host.
	Routed bool
	// Backend takes it otherwise. It may be nil.
	Backend *Backend
}

// OtherBackends lists those that a rule uses beside its own.
func (r *Rule) OtherBackends() []*Backend {
	var all []*Backend
	if g := r.Policy.Guards; g != nil && g.Server != nil {
		all = append(all, g.Server.Backend)
	}
	if t := r.Action.Traffic; t != nil {
		if t.Canary != nil {
			all = append(all, &t.Canary.Backend)
		}
		if t.Standby != nil {
			all = append(all, &t.Standby.Backend)
		}
		if t.Mirror != nil {
			all = append(all, t.Mirror.Backend)
		}
	}
	return slices.DeleteFunc(all, func(b *Backend) bool { return b == nil })
}
