// Package routes holds the route table: what a rule is, how competing rules are
// settled, and which one takes a request. It does no I/O and has no clock.
package routes

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"
)

// A Rule is what every kind of object is translated to. It never changes.
type Rule struct {
	ID      RuleID
	Matches []Match // the rule takes a request that meets any of them
	Policy  *Policy
	// Stacked are the policies of other objects, which a request must pass too. They have no matches.
	Stacked []*Route
	// Services are its backends that have annotations of their own.
	Services []*ServiceRules
	Action   Action

	ShareWith Namespaces // that may use its hosts, and nest rules under this one
	// Merges lets any other rule that also does nest under this one.
	Merges       bool
	Certificates []Certificate
	Card         *Card // nil if nothing is set

	// Fault, if set, says why the rule refuses all traffic. The rule keeps its
	// match, so that a typo cannot hand that match to a broader one.
	Fault string
	// FaultIsPublic says that the rule admits everyone and lacks only a backend,
	// so anyone may be told of the Fault.
	FaultIsPublic bool
	// FaultSkipsSignIn says that the rule was meant to have no sign-in, so anyone may be told that it is closed.
	FaultSkipsSignIn bool
	// Intended, with a Fault, is the policy that the rule would have, if that can still be read. It admits no request.
	Intended *Policy
}

// Broken reports whether the rule refuses all traffic.
func (r *Rule) Broken() bool { return r.Fault != "" || r.Policy.Auth == AuthRefuse }

// Restricts reports whether the rule keeps anyone out.
func (r *Rule) Restricts() bool { return r.AnyPolicy((*Policy).Restricts) }

// IsOpenlyBroken reports whether the rule has a Fault for which no one need sign in to get the 503.
func (r *Rule) IsOpenlyBroken() bool { return r.FaultIsPublic || r.FaultSkipsSignIn }

// guards reports whether the rule puts anything behind sign-in.
func (r *Rule) guards() bool {
	return !r.IsOpenlyBroken() && (r.Broken() || r.AnyPolicy((*Policy).signsIn))
}

func (p *Policy) signsIn() bool { return !p.Open() || p.Check != nil }

// NamesSignIn reports whether a policy of the rule or of its Services asks for sign-in, or says whom that admits.
func (r *Rule) NamesSignIn() bool {
	names := func(p *Policy) bool {
		a := &p.Allow
		return p.signsIn() || a.NamesPeople() || len(a.Machines)+len(a.Grants)+len(p.CallerGuards) > 0
	}
	ofService := func(s *ServiceRules) bool { return s.Fault != "" || slices.ContainsFunc(s.Policies, names) }
	return r.AnyPolicy(names) || slices.ContainsFunc(r.Services, ofService)
}

// A RuleID stays the same through edits of the rule, so run-time state can hang on it.
type RuleID struct {
	Source Source
	Name   string // tells the routes of one source apart
	// Part tells apart rules that share a name, and so their metrics.
	Part string
}

// String names the route in logs and metrics.
func (id RuleID) String() string {
	name := id.Source.Object.String()
	if id.Source.Kind != KindService && id.Source.Kind != "" {
		name = strings.ToLower(id.Source.Kind) + "/" + name
	}
	if id.Source.Cluster != "" {
		name = id.Source.Cluster + ":" + name
	}
	if id.Name != "" {
		name += "." + id.Name
	}
	return name
}

// Precedence is the order in which rules take their matches.
func (id *RuleID) Precedence(other *RuleID) int {
	if order := id.Source.Precedence(&other.Source); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(id.Name, other.Name), strings.Compare(id.Part, other.Part))
}

// AnyHost in a Match takes the hosts that no rule names.
const AnyHost = "*"

// DeepWildcard, before a domain in a Match, stands for two or more labels.
const DeepWildcard = "*.*."

// A MatchKind says what a Match takes.
type MatchKind uint8

// The kinds of Match.
const (
	Prefix     MatchKind = iota // the path, and all below it
	Exact                       // the path alone
	Unreadable                  // what its Patterns could mean; only on a rule with a Fault
	Challenge                   // the exact path of an ACME HTTP-01 solver
	Connection                  // TCP connections, where Host is the TLS server name and Path is "/"
	Regexp                      // what its one Pattern matches, where Path is that pattern's Text
	Fallback                    // what nothing else on the host takes, where Path is "/"
)

// A Match is a condition on a request.
type Match struct {
	Kind MatchKind
	// Implied says that the object does not name the host, and so does not hold it.
	Implied  bool
	Listener string // empty for the main HTTP and HTTPS pair
	Host     string // in the form of urlpath.ParseHost, a DeepWildcard, or AnyHost
	Path     string // in the form of urlpath.ParsePrefix or ParsePath
	Patterns []Pattern
	When     *Conditions // only for Prefix, Exact and Regexp
}

// String names the match for people.
func (m Match) String() string {
	path := m.Path
	switch m.Kind {
	case Unreadable:
		path = patternsText(m.Patterns)
	case Regexp:
		path = " ~ " + path
	case Fallback:
		path = " (any other path)"
	}
	if m.When != nil {
		path += " [" + m.When.String() + "]"
	}
	switch {
	case m.Kind == Connection && m.Host == AnyHost:
		return "listener " + m.Listener
	case m.Kind == Connection:
		return m.Host + " on listener " + m.Listener
	case m.Listener != "":
		return m.Host + path + " on listener " + m.Listener
	}
	return m.Host + path
}

// Describe is String, with a mark on an exact match.
func (m Match) Describe() string {
	if m.IsExact() {
		return m.String() + " (exact)"
	}
	return m.String()
}

// IsExact reports whether the match takes one path alone.
func (m Match) IsExact() bool { return m.Kind == Exact || m.Kind == Challenge }

// A Certificate is offered for those of its hosts that its rule is routed on.
type Certificate struct {
	Hosts  []string
	Secret Object
	Pair   *tls.Certificate
}

// A Card is how the portal and the gateway's other pages show a route.
type Card struct {
	Title, Description string
	Icon               string // a data: URL
	Contact            string // the owner's email address or URL
	Listing            Listing
}

// A Listing says whether the portal has a card for a route.
type Listing uint8

// The listings.
const (
	IfMain Listing = iota // only for the object's main route
	Listed
	Unlisted
)

// AppName returns what people know the rule's app by.
func (r *Rule) AppName() string {
	switch {
	case r.Card == nil:
	case r.Card.Title != "":
		return r.Card.Title
	case r.Card.Listing == Listed && r.ID.Name != "":
		return r.ID.Source.Name + " " + r.ID.Name
	}
	return r.ID.Source.Name
}

// A Route is a Rule in a Table.
type Route struct {
	*Rule
	// Won is where the route takes traffic: its matches, less those that it lost.
	Won []Match
	// Lost are the matches that a route which keeps anyone out has lost to another namespace.
	Lost []Match
}

// Standalone returns a route that is in no table, for a policy that no object declares.
func Standalone(name Object, policy *Policy) *Route {
	return Stack(Source{SourceKey: SourceKey{Object: name}}, policy)
}

// setFault breaks the route, but not the rule that it shares. It reports false
// if the route already refuses everyone for another reason.
func (r *Route) setFault(fault string) bool {
	r.Rule = new(*r.Rule)
	r.FaultSkipsSignIn = false
	if r.Fault != "" && !r.FaultIsPublic {
		return false
	}
	r.Fault = fault
	r.FaultIsPublic = false
	return true
}
