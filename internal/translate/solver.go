package translate

import (
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

// This file knows cert-manager's HTTP-01 solver, which comes as an Ingress or as an HTTPRoute.

const solverServicePrefix = "cm-acme-http-solver-"

// challengePath is where ACME asks: a token is in the URL-safe base64 alphabet (RFC 8555, section 8.3).
var challengePath = regexp.MustCompile("^" + regexp.QuoteMeta(routes.ChallengePrefix) + "[A-Za-z0-9_-]+$")

// IsSolver reports whether a path and the name of the Service behind it are a solver's.
func IsSolver(path, service string) bool {
	return strings.HasPrefix(service, solverServicePrefix) && challengePath.MatchString(path)
}

// MakeSolver makes a rule public, whatever its object's annotations say. Any namespace may
// have a solver, so nothing that those annotations would add to the answer is kept.
func MakeSolver(rule *routes.Rule) {
	rule.Policy = &routes.Policy{Auth: routes.AuthNone}
	rule.Card = &routes.Card{Listing: routes.Unlisted}
	rule.Action = routes.Action{
		Backends:      rule.Action.Backends,
		Timeouts:      DefaultTimeouts,
		PlainHTTP:     true,
		ChallengeOnly: true,
	}
}
