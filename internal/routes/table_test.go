package routes

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

func spec(name, host, prefix string) *Rule {
	return &Rule{
		ID:      RuleID{Source: Source{SourceKey: SourceKey{Kind: KindService, Object: Object{"default", name}}}},
		Matches: []Match{{Host: host, Path: prefix}},
		Policy:  &Policy{Auth: AuthRequired, Allow: Allow{Anyone: true}},
	}
}

func declare(rule *Rule) *Declaration {
	return &Declaration{Source: rule.ID.Source, Rules: []*Rule{rule}}
}

// compile builds a table of rules that each have a source of their own.
func compile(rules []*Rule, limits Limits) (*Table, []Outcome) {
	b := NewBuilder(limits)
	for _, rule := range rules {
		b.Set(rule.ID.Source.SourceKey, declare(rule))
	}
	table, _ := b.Build()
	return table, table.Problems()
}

func at(host, path string) *request.Request { return &request.Request{Hostname: host, Path: path} }

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func plainPath(random *rand.Rand) string {
	var segments []string
	for range random.IntN(4) {
		segments = append(segments, pick(random, "a", "ab", "b", "A"))
	}
	return "/" + strings.Join(segments, "/")
}

func randomSpecs(random *rand.Rand, namespaces ...string) (specs []*Rule) {
	for i := range 1 + random.IntN(12) {
		s := spec(fmt.Sprint("s", i), pick(random, "x.test", "y.test", "*.test", "*.x.test", AnyHost), plainPath(random))
		s.ID.Source.Namespace, s.ID.Source.Created = pick(random, namespaces...), random.Int64N(3)
		if random.IntN(4) == 0 {
			s.Matches[0].Kind = Exact
		}
		specs = append(specs, s)
	}
	return specs
}

// naiveMatch is the manual's rule, word for word.
func naiveMatch(specs []*Rule, host, path string) (best *Rule) {
	for _, pattern := range []string{host, "*." + urlpath.Parent(host), AnyHost} {
		onHost := slices.DeleteFunc(slices.Clone(specs), func(s *Rule) bool { return s.Matches[0].Host != pattern })
		slices.SortFunc(onHost, func(a, b *Rule) int { return a.ID.Precedence(&b.ID) })
		for _, s := range onHost {
			m := s.Matches[0]
			if m.Kind == Exact && m.Path == path {
				return s
			}
			under := strings.HasPrefix(path+"/", strings.TrimSuffix(m.Path, "/")+"/")
			if m.Kind == Prefix && under && (best == nil || len(m.Path) > len(best.Matches[0].Path)) {
				best = s
			}
		}
		if len(onHost) > 0 {
			break
		}
	}
	return best
}

func TestMatchAgreesWithANaiveMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		specs := randomSpecs(random, "default")
		table, _ := compile(specs, Limits{})
		for range 30 {
			host, path := pick(random, "x.test", "y.test", "z.test", "w.x.test", "v.w.x.test", "test"), plainPath(random)
			if path != "/" {
				path += pick(random, "", "/")
			}
			var got *Rule
			if route := table.Match(at(host, path)).Route; route != nil {
				got = route.Rule
			}
			if want := naiveMatch(specs, host, path); got != want {
				t.Fatalf("%s%s takes %+v, want %+v", host, path, got, want)
			}
		}
	}
}

func TestInputOrderNeverAffectsTheTable(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		specs := randomSpecs(random, "one", "two", "three")
		table, problems := compile(specs, Limits{})
		random.Shuffle(len(specs), reflect.Swapper(specs))
		again, others := compile(specs, Limits{})
		if describe(table) != describe(again) || !slices.Equal(problems, others) {
			t.Fatalf("one order gives the problems %v, another %v, or another table", problems, others)
		}
	}
}

func TestANamespaceCannotTakeWhatIsAnothers(t *testing.T) {
	owner := func(prefix string, shareWith ...string) *Rule {
		s := spec("owner", "a.test", prefix)
		s.ShareWith = shareWith
		return s
	}
	shared := Limits{HostNamespaces: map[string]Namespaces{"a.test": {"default", "gu*"}}}
	for name, tt := range map[string]struct {
		older      *Rule
		host       string
		limits     Limits
		want       Reason
		wantServed bool
	}{
		"the same place":        {owner("/app/x"), "a.test", shared, ReasonConflict, false},
		"under a prefix":        {owner("/app"), "a.test", shared, ReasonConflict, false},
		"under a shared prefix": {owner("/app", "guest"), "a.test", Limits{}, "", true},
		"under the root":        {owner("/"), "a.test", shared, "", true},
		"another's host":        {owner("/other"), "a.test", Limits{}, ReasonForbidden, false},
		"a limited host": {owner("/"), "a.test",
			Limits{HostNamespaces: map[string]Namespaces{"a.test": {"default"}}}, ReasonForbidden, false},
		"by way of its wildcard": {spec("far", "b.example", "/"), "*.test",
			Limits{HostNamespaces: map[string]Namespaces{"a.test": {"default"}}}, "", false},
	} {
		guest := spec("guest", tt.host, "/app/x")
		guest.ID.Source.Namespace, guest.ID.Source.Created = "guest", 1
		table, problems := compile([]*Rule{guest, tt.older}, tt.limits)
		route := table.Match(at("a.test", "/app/x")).Route
		served, reason := route != nil && route.Rule == guest, append(problems, Outcome{})[0].Reason
		if served != tt.wantServed || reason != tt.want {
			t.Errorf("%s: served is %v with %q, want %v with %q", name, served, reason, tt.wantServed, tt.want)
		}
	}
}

func TestOnlyListedNamespacesMayPublishWithoutSignIn(t *testing.T) {
	for _, policy := range []Policy{
		{Auth: AuthNone}, {Auth: AuthOptional}, {Auth: AuthRequired, PublicPaths: []string{"/"}},
	} {
		s := spec("app", "a.test", "/")
		s.Policy = &policy
		table, _ := compile([]*Rule{s}, Limits{PublicNamespaces: []string{"other"}})
		if m := table.Match(at("a.test", "/")); m.Public || !m.Route.Broken() || s.Fault != "" {
			t.Errorf("%+v: the route must break, and its spec stay as it was; got %+v", policy, m)
		}
	}
}

func TestEmailRulesMatchTheWholeDomain(t *testing.T) {
	rules := Allow{EmailDomains: []string{"kit.test"}}
	for email, want := range map[string]bool{
		"a@kit.test":       true,
		"a@KIT.test":       true,
		"a@sub.kit.test":   false,
		"a@kit.test.other": false,
		"a@other@kit.test": false,
		"a@\u212ait.test":  false,
		"kit.test":         false,
	} {
		if got := rules.Admits("", "a", email, nil); got != want {
			t.Errorf("Admits(%q) = %v, want %v", email, got, want)
		}
	}
}

func TestAWildcardCertificateServesItsOwnersHostsAlone(t *testing.T) {
	pair := &tls.Certificate{}
	routedOn := func(host string) *Table {
		s := spec("app", host, "/")
		s.Certificates = []Certificate{{Hosts: []string{"*.x.test"}, Secret: s.ID.Source.Object, Pair: pair}}
		table, _ := compile([]*Rule{s}, Limits{HostNamespaces: map[string]Namespaces{"bank.x.test": {"bank"}}})
		return table
	}
	for _, tt := range []struct {
		routed, asked string
		want          bool
	}{{"a.x.test", "a.x.test", true}, {"a.x.test", "b.x.test", false}, {"*.x.test", "b.x.test", true},
		{"*.x.test", "bank.x.test", false}} {
		served, _ := routedOn(tt.routed).Certificate(tt.asked)
		if got := served == pair; got != tt.want {
			t.Errorf("routed on %s, served on %s: %v, want %v", tt.routed, tt.asked, got, tt.want)
		}
	}
}

func TestASolverCannotAnswerForALimitedHost(t *testing.T) {
	for _, host := range []string{AnyHost, "*.x.test"} {
		solver := spec("solver", host, "")
		token := ChallengePrefix + "t"
		solver.Matches = []Match{{Kind: Challenge, Host: host, Path: token}}
		table, _ := compile([]*Rule{solver}, Limits{HostNamespaces: map[string]Namespaces{"bank.x.test": {"bank"}}})
		if !table.Match(at("free.x.test", token)).Public || table.Match(at("bank.x.test", token)).Route != nil {
			t.Errorf("a solver on %s must answer for a free host, and not for a limited one", host)
		}
	}
}
