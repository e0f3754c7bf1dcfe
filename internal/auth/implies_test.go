package auth

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/test/kit"
)

// A chooser makes random policies and attempts from few parts, so that many of them are related.
type chooser struct{ *rand.Rand }

func oneOf[T any](c chooser, choices ...T) T { return choices[c.IntN(len(choices))] }

// someOf is mostly empty.
func someOf[T any](c chooser, choices ...T) (picked []T) {
	for _, choice := range choices {
		if c.IntN(5) == 0 {
			picked = append(picked, choice)
		}
	}
	return picked
}

var networks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("10.1.2.0/24"),
	netip.MustParsePrefix("2001:db8::/32"),
}

func (c chooser) guard() routes.Guard {
	switch c.IntN(8) {
	case 0:
		return &guard.Password{Hashes: oneOf(c, map[string]string{"ann": "{PLAIN}a"}, map[string]string{"ann": "{PLAIN}b"},
			map[string]string{"ann": "{PLAIN}a", "bob": "{PLAIN}b"})}
	case 1:
		return &guard.AuthServer{Method: oneOf(c, "GET", "POST")}
	case 2:
		isMethod := &routes.Condition{Value: expand.Of(expand.Method), Matches: regexp.MustCompile(oneOf(c, "GET", "POST"))}
		return guard.DenyFor([]routes.Answer{{If: isMethod, Status: http.StatusForbidden}})
	case 3:
		return &guard.Certificate{Rule: &routes.ClientCertificate{Optional: c.IntN(2) == 0}}
	case 4:
		return &guard.AnyOf{Guards: []routes.Guard{c.guard(), c.guard()}}
	}
	addresses := &guard.Addresses{Stage: oneOf(c, guard.BeforeRoute, guard.AfterAnswers)}
	for range 1 + c.IntN(3) {
		rule := guard.AddressRule{Network: oneOf(c, append(networks, netip.Prefix{})...), Allow: c.IntN(2) == 0}
		addresses.Rules = append(addresses.Rules, rule)
	}
	return addresses
}

var tomorrow = time.Now().AddDate(0, 0, 1)

func (c chooser) callerGuard() routes.Guard {
	switch c.IntN(3) {
	case 0:
		return &guard.Denied{Users: someOf(c, "admin", "viewer"), Groups: oneOf(c, nil, []string{"ops"})}
	case 1:
		return &guard.Claim{Name: "team", Values: oneOf(c, []string{"a"}, []string{"a", "b"})}
	}
	demand := session.Demand{ACR: oneOf(c, nil, []string{"mfa"}, []string{"mfa", "key"}),
		MaxAge: oneOf(c, 0, time.Hour, 3*time.Hour)}
	return &guard.StepUp{Demand: demand, Machines: someOf(c, "ci:*")}
}

// caller is one of the usual ones, or a person of either provider with claims and a sign-in.
func (c chooser) caller() Caller {
	if c.IntN(3) == 0 {
		machine := Caller{Session: &session.Session{Identity: session.Identity{Machine: "ci:job"}}, Credential: JWT}
		return oneOf(c, append(callers[:], machine)...)
	}
	s := oneOf(c, person("admin", "staff", "ops"), person("viewer", "staff"), person("partner:bob", "partner:ops"))
	if strings.HasPrefix(s.User, "partner:") {
		s.Provider = "partner"
	}
	s.Claims = map[string][]string{"team": {oneOf(c, "a", "b", "c")}}
	at := time.Now().Add(-oneOf(c, time.Minute, 2*time.Hour, 4*time.Hour))
	s.Authentications = []session.Authentication{{ACR: []string{oneOf(c, "pwd", "mfa", "key")}, At: at}}
	return Caller{Session: s}
}

func (c chooser) policy() *routes.Policy {
	p := &routes.Policy{
		Auth: oneOf(c, routes.AuthRequired, routes.AuthRequired, routes.AuthOptional, routes.AuthNone),
		Allow: routes.Allow{
			Anyone: c.IntN(3) == 0, Groups: someOf(c, "ops", "staff"), Users: someOf(c, "viewer"), Machines: someOf(c, "ci:*"),
			Providers: someOf(c, "partner"), ReadOnlyGroups: someOf(c, "staff", "partner:ops"), MayNameFurther: true,
			Grants: someOf(c, routes.Grant{User: "viewer", Until: tomorrow}, routes.Grant{User: "partner:bob", Until: tomorrow},
				routes.Grant{User: "viewer", Until: tomorrow.AddDate(-1, 0, 0)}),
		},
		PublicPaths: someOf(c, "/open"),
		PublicCIDRs: someOf(c, networks[1]),
		Origins:     someOf(c, "https://ui.test"),
	}
	if p.Auth == routes.AuthRequired {
		p.CallerGuards = someOf(c, c.callerGuard(), c.callerGuard())
	}
	for range oneOf(c, 0, 0, 1, 1, 2) {
		p.Guards = append(p.Guards, c.guard())
	}
	return p
}

// methodJudge stands for a proxy whose auth servers admit the method that they are asked with.
type methodJudge struct{}

func (methodJudge) TLS() *tls.ConnectionState { return nil }

func (methodJudge) Ask(_ context.Context, to *guard.AuthServer, v *expand.Values) (*guard.ServerAnswer, error) {
	if to.Method == v.Request.Method {
		return &guard.ServerAnswer{Status: http.StatusOK}, nil
	}
	return &guard.ServerAnswer{Status: http.StatusForbidden}, nil
}

func (c chooser) attempt() Attempt {
	headers := append(someOf(c, "Origin: https://ui.test", "Access-Control-Request-Method: PUT"),
		kit.Basic(oneOf(c, "ann", "bob"), oneOf(c, "a", "b")))
	return Attempt{
		Who:   c.caller(),
		Proxy: methodJudge{},
		Request: &request.Request{
			Method: oneOf(c, "GET", "POST", "OPTIONS"), Scheme: "https", Hostname: "apps.test", Path: oneOf(c, "/", "/open"),
			Header: kit.NewRequest("GET", "https://apps.test/", nil, headers...).Header,
			Client: netip.MustParseAddr(oneOf(c, "10.0.0.1", "10.1.0.1", "10.1.2.1", "10.2.0.0", "11.0.0.0", "2001:db8::1",
				"::2")),
		},
	}
}

func TestWhoeverPassesARulePassesEachPolicyThatItImplies(t *testing.T) {
	c := chooser{rand.New(rand.NewPCG(25, 26))}
	providers := provider.NewDirectory(nil, nil, "")
	providers.SetFurther([]*provider.Further{{Name: "partner", Members: routes.Allow{Providers: []string{"partner"}}}})
	a := New(Config{Members: routes.Allow{Anyone: true, Machines: []string{"*"}}, Providers: providers,
		Metrics: metrics.New()})
	table, _ := routes.NewBuilder(routes.Limits{}).Build()
	passes := func(route *routes.Route, at Attempt) bool {
		d := a.Decide(t.Context(), at, table.Select(route, at.Request))
		a.Complete(t.Context(), &d)
		return d.Verdict() == Allow
	}
	passed := 0
	for range 20_000 {
		strict, lax := routes.Standalone(routes.Object{}, c.policy()), routes.Standalone(routes.Object{}, c.policy())
		strict.Stacked = someOf(c, routes.Standalone(routes.Object{}, c.policy()))
		if !strict.Implies(strict.Policy) {
			t.Fatalf("%+v does not imply itself", strict.Policy)
		}
		if !lax.Restricts() || !strict.Implies(lax.Policy) {
			continue
		}
		for range 40 {
			if at := c.attempt(); passes(strict, at) {
				passed++
				if !passes(lax, at) {
					t.Fatalf("%+v passes %+v, and not %+v", at.Request, strict.Policy, lax.Policy)
				}
			}
		}
	}
	kit.Between(t, "attempts that put it to the test", passed, 5000, 800_000)
}

// A field that Implies overlooks would let a laxer rule count as strict.
func TestEachFieldOfAPolicyIsComparedOrOnlyInformsTheApp(t *testing.T) {
	strict := routes.Policy{Auth: routes.AuthRequired, Allow: routes.Allow{Groups: []string{"ops"}}}
	changes := map[string]func(*routes.Policy){
		"Auth":         func(p *routes.Policy) { p.Auth = routes.AuthOptional },
		"Allow":        func(p *routes.Policy) { p.Allow.Anyone = true },
		"PublicPaths":  func(p *routes.Policy) { p.PublicPaths = []string{"/open"} },
		"PublicCIDRs":  func(p *routes.Policy) { p.PublicCIDRs = networks },
		"Origins":      func(p *routes.Policy) { p.Origins = []string{"https://ui.test"} },
		"Audiences":    func(p *routes.Policy) { p.Audiences = []string{"other"} },
		"Provider":     func(p *routes.Policy) { p.Provider = "other" },
		"Check":        func(p *routes.Policy) { p.Check = &routes.Object{Name: "app"} },
		"Guards":       func(p *routes.Policy) { p.Guards = []routes.Guard{&guard.Password{}} },
		"CallerGuards": func(p *routes.Policy) { p.CallerGuards = []routes.Guard{&guard.Claim{Name: "team"}} },
		"IsFloor":      func(p *routes.Policy) { p.IsFloor = true },
		"IsTunnel":     func(p *routes.Policy) { p.IsTunnel = true },
	}
	for field := range reflect.TypeFor[routes.Policy]().Fields() {
		if field.Name == "ForwardGroups" || field.Name == "Headers" {
			continue
		}
		if changes[field.Name] == nil {
			t.Fatalf("Policy.%s is new; make it a guard, or compare it in Rule.Implies and add it here", field.Name)
		}
		other := strict
		changes[field.Name](&other)
		isAlike := (&routes.Rule{Policy: &strict}).Implies(&other) && (&routes.Rule{Policy: &other}).Implies(&strict)
		kit.Equal(t, field.Name+" makes no difference", isAlike, false)
	}
}
