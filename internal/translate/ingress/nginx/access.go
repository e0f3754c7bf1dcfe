package nginx

import (
	"slices"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
)

var parseNetworks = listOf(request.ParseNetwork)

func (s *Settings) readAccess(policy *routes.Policy, replacesAuthURL bool) {
	r := s.reader
	allowKey := "whitelist-source-range"
	if r.has("allowlist-source-range") {
		allowKey = "allowlist-source-range"
	}
	s.allowed = read(r, allowKey, nil, parseNetworks, r.fail)
	s.denied = read(r, "denylist-source-range", nil, parseNetworks, r.fail)
	s.access.password = r.readPasswords()
	if s.access.password != nil {
		s.Traffic.Request.Headers = append(s.Traffic.Request.Headers, routes.HeaderEdit{Name: "Authorization"})
	}
	s.readAuthURL(policy, replacesAuthURL)
	if read(r, "satisfy", "all", oneOf("all", "any"), r.fail) == "all" {
		return
	}
	s.access.satisfyAny = true
	if r.has("auth-url") && (replacesAuthURL || s.check != nil) {
		// The gateway's sign-in is one of the guards that suffice, and nothing here may skip it.
		s.allowed, s.denied, s.snippet.addresses, s.access = nil, nil, nil, access{}
		r.Warn("%s does not skip the gateway's sign-in; for that, set gateway/public-cidrs", r.names["satisfy"])
	}
}

// ranges are rules on addresses. A list can be long, so all routes share it, in either form.
type ranges struct {
	rules     []guard.AddressRule
	thenNoOne []guard.AddressRule // ends with a rule that refuses every other address
}

// rangesOf returns nil if there is no rule.
func rangesOf(lists ...[]guard.AddressRule) *ranges {
	all := slices.Concat(append(lists, []guard.AddressRule{{}})...)
	if len(all) == 1 {
		return nil
	}
	return &ranges{rules: slices.Clip(all[:len(all)-1]), thenNoOne: all}
}

// access is what ingress-nginx checks on a path.
type access struct {
	certificate *routes.ClientCertificate
	addresses   *ranges
	password    *guard.Password
	server      *guard.AuthServer
	unasked     []*routes.Condition // under which the server is not asked
	satisfyAny  bool
	// rangesComeFirst says that nothing of the path is due to an address that they refuse, unless it has answers.
	rangesComeFirst bool
}

// guards also has one for those of the path's answers that refuse.
func (a *access) guards(answers []routes.Answer) (all []routes.Guard) {
	if a.certificate != nil {
		all = append(all, &guard.Certificate{Rule: a.certificate})
	}
	if deny := guard.DenyFor(answers); deny != nil {
		all = append(all, deny)
	}
	var checks []routes.Guard
	var addresses []guard.AddressRule
	isAny := a.satisfyAny && (a.password != nil || a.server != nil)
	if a.addresses != nil {
		addresses = a.addresses.rules
	}
	if a.addresses != nil && isAny { // only an address that a rule allows skips the others
		addresses = a.addresses.thenNoOne
	}
	stage := guard.AfterAnswers
	if a.rangesComeFirst && !isAny && !slices.ContainsFunc(answers, routes.Answer.IsEarly) {
		stage = guard.BeforeRoute
	}
	if addresses != nil {
		checks = append(checks, &guard.Addresses{Rules: addresses, Stage: stage})
	}
	if a.password != nil {
		checks = append(checks, a.password)
	}
	if a.server != nil {
		checks = append(checks, guard.Except(a.unasked, a.server))
	}
	if isAny && len(checks) > 1 {
		return append(all, &guard.AnyOf{Guards: checks})
	}
	return append(all, checks...)
}
