package routes

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/gateway/gateway/internal/routes/expand"
)

// Traffic is what is done with a request beyond passing it on. live.Plan puts the parts in order.
type Traffic struct {
	Limits  RequestLimits
	CORS    *CORS
	Answers []Answer // the first whose condition holds is given
	Mirrors []Mirror

	Affinity *Affinity
	Retry    *Retry
	Request  RequestEdits
	Response ResponseEdits

	// EndsTLS, on a route of connections, has the gateway decrypt them.
	EndsTLS []*tls.Certificate
}

// RequestLimits bound what one caller may send.
type RequestLimits struct {
	// RefusesClimbs refuses a path that could be read as going above the root.
	RefusesClimbs bool
	Rates         []RateLimit
	// MaxPerAddress, if set, bounds the requests that one address has under way.
	MaxPerAddress int
	// Unlimited addresses are spared MaxPerAddress, and the rates that go by address alone.
	Unlimited []netip.Prefix
}

// RequestEdits change what a backend gets.
type RequestEdits struct {
	Host            expand.Text // empty for the client's
	DropUnderscores bool        // no header with one in its name passes
	Headers         []HeaderEdit
	// AddsLength has a body of unknown length read to its end first, for apps that take such a body for an empty one.
	AddsLength bool
}

// ResponseEdits change what the client gets.
type ResponseEdits struct {
	Expiry  *Expiry // comes before Headers
	Headers []HeaderEdit
	// These replace, in the backend's answer: the start of Location and Refresh, a cookie's
	// whole Domain, and the start of its Path.
	Location, CookieDomain, CookiePath *Replacement
	// Hidden names the headers of the backend's that do not pass. The route's own of those names do.
	Hidden []string
	// CutSlash takes a final slash off the path in the redirect to HTTPS.
	CutSlash bool
	// RefusesAccelRedirect fails an answer with X-Accel-Redirect, whose body the backend has left for nginx to fetch.
	RefusesAccelRedirect bool
}

// NeedsNoBackend reports whether every request gets an answer of the route's own.
func (a *Action) NeedsNoBackend() bool {
	return slices.ContainsFunc(a.Parts().Answers, func(answer Answer) bool { return answer.If == nil })
}

// Maintenance returns the answer that says that the app is down for that, or nil.
func (a *Action) Maintenance() *Answer {
	answers := a.Parts().Answers
	if i := slices.IndexFunc(answers, func(answer Answer) bool { return answer.Notice != "" }); i >= 0 {
		return &answers[i]
	}
	return nil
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
	// Notice, in place of a body, is the owner's text on the page for maintenance.
	Notice string
	// AfterGuards keeps the answer for those who pass every guard. Otherwise it comes first, as in nginx.
	AfterGuards bool
}

// IsEarly reports whether the answer comes before the guards.
func (a Answer) IsEarly() bool { return !a.AfterGuards }

// IsLate is the opposite of IsEarly.
func (a Answer) IsLate() bool { return a.AfterGuards }

func (a Answer) String() string {
	switch {
	case a.Notice != "":
		return "the maintenance page"
	case a.If != nil:
		return fmt.Sprintf("the answer %d, if its condition holds", a.Status)
	}
	return fmt.Sprintf("the answer %d", a.Status)
}

// A Condition holds if the value matches. What it captures can be used by its Answer.
type Condition struct {
	Value   expand.Text
	Matches *regexp.Regexp
	Negated bool
}

// Holds is true for a nil Condition.
func (c *Condition) Holds(values *expand.Values) bool {
	return c == nil || c.Matches.MatchString(values.Raw(c.Value)) != c.Negated
}

// Capture puts what the condition captures, if anything, in the place of what the path has.
func (c *Condition) Capture(values *expand.Values) {
	if c == nil {
		return
	}
	if captures := c.Matches.FindStringSubmatch(values.Raw(c.Value)); len(captures) > 1 {
		values.Captures = captures
	}
}

// A Rewrite replaces the whole path.
type Rewrite struct {
	Path expand.Text
	// Under is the prefix that every interpretation of the result must stay under.
	Under string
}

// StripPrefix is the Rewrite that takes off the prefix that matched. The app is
// then told of the prefix, and its redirects get that back.
var StripPrefix = &Rewrite{Path: expand.Of(expand.Rebased), Under: "/"}

// A HeaderEdit replaces a header, or removes it if the value comes out empty.
type HeaderEdit struct {
	Name   string // canonical
	Value  expand.Text
	Append bool // the lines that are there stay
	When   ResponseKind
}

// A ResponseKind says which responses a HeaderEdit is for.
type ResponseKind uint8

// The kinds of response.
const (
	Always    ResponseKind = iota
	OnSuccess              // see IsSuccess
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
