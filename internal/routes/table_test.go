package routes

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/urlpath"
)

func spec(name, host, prefix string) *Spec {
	return &Spec{Source: Source{Kind: KindService, Object: Object{"default", name}}, Place: Place{Hosts: []string{host}, Prefixes: []string{prefix}},
		Policy: Policy{Auth: AuthRequired, Allow: Allow{Anyone: true}}}
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func plainPath(random *rand.Rand) string {
	var segments []string
	for range random.IntN(4) {
		segments = append(segments, pick(random, "a", "ab", "b", "A"))
	}
	return "/" + strings.Join(segments, "/")
}

func randomSpecs(random *rand.Rand, namespaces ...string) (specs []*Spec) {
	for i := range 1 + random.IntN(12) {
		s := spec(fmt.Sprint("s", i), pick(random, "x.test", "y.test", "*.test", "*.x.test", AnyHost), plainPath(random))
		s.Source.Namespace, s.Source.Created = pick(random, namespaces...), random.Int64N(3)
		if random.IntN(4) == 0 {
			s.Exact, s.Prefixes = s.Prefixes, nil
		}
		specs = append(specs, s)
	}
	return specs
}

// naiveMatch is the manual's rule, word for word.
func naiveMatch(specs []*Spec, host, path string) (best *Spec) {
	for _, pattern := range []string{host, "*." + urlpath.Parent(host), AnyHost} {
		onHost := slices.DeleteFunc(slices.Clone(specs), func(s *Spec) bool { return s.Hosts[0] != pattern })
		slices.SortFunc(onHost, Precedence)
		for _, s := range onHost {
			if slices.Contains(s.Exact, path) {
				return s
			}
			for _, prefix := range s.Prefixes {
				if strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/") && (best == nil || len(prefix) > len(best.Prefixes[0])) {
					best = s
				}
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
		table, _ := Compile(specs, Limits{})
		for range 30 {
			host, path := pick(random, "x.test", "y.test", "z.test", "w.x.test", "v.w.x.test", "test"), plainPath(random)
			if path != "/" {
				path += pick(random, "", "/")
			}
			var got *Spec
			if route := table.Match("", host, path).Route; route != nil {
				got = route.Spec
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
		table, problems := Compile(specs, Limits{})
		random.Shuffle(len(specs), reflect.Swapper(specs))
		if again, others := Compile(specs, Limits{}); !reflect.DeepEqual(table, again) || !slices.Equal(problems, others) {
			t.Fatalf("one order gives the problems %v, another %v, or another table", problems, others)
		}
	}
}

func TestANamespaceCannotTakeWhatIsAnothers(t *testing.T) {
	owner := func(prefix string, shareWith ...string) *Spec {
		s := spec("owner", "a.test", prefix)
		s.ShareWith = shareWith
		return s
	}
	for name, tt := range map[string]struct {
		older      *Spec
		host       string
		limits     Limits
		want       Reason
		wantServed bool
	}{
		"the same place":         {owner("/app/x"), "a.test", Limits{}, ReasonConflict, false},
		"under a prefix":         {owner("/app"), "a.test", Limits{}, ReasonConflict, false},
		"under a shared prefix":  {owner("/app", "guest"), "a.test", Limits{}, "", true},
		"under the root":         {owner("/"), "a.test", Limits{}, "", true},
		"a limited host":         {owner("/"), "a.test", Limits{HostNamespaces: map[string][]string{"a.test": {"default"}}}, ReasonForbidden, false},
		"by way of its wildcard": {spec("far", "b.example", "/"), "*.test", Limits{HostNamespaces: map[string][]string{"a.test": {"default"}}}, "", false},
	} {
		guest := spec("guest", tt.host, "/app/x")
		guest.Source.Namespace, guest.Source.Created = "guest", 1
		table, problems := Compile([]*Spec{guest, tt.older}, tt.limits)
		route := table.Match("", "a.test", "/app/x").Route
		if served, reason := route != nil && route.Spec == guest, append(problems, Problem{})[0].Reason; served != tt.wantServed || reason != tt.want {
			t.Errorf("%s: served is %v with %q, want %v with %q", name, served, reason, tt.wantServed, tt.want)
		}
	}
}

func TestOnlyListedNamespacesMayPublishWithoutSignIn(t *testing.T) {
	for _, policy := range []Policy{{Auth: AuthNone}, {Auth: AuthOptional}, {Auth: AuthRequired, PublicPaths: []string{"/"}}} {
		s := spec("app", "a.test", "/")
		s.Policy = policy
		table, _ := Compile([]*Spec{s}, Limits{PublicNamespaces: []string{"other"}})
		if m := table.Match("", "a.test", "/"); m.Public || !m.Route.Broken() || s.Fault != "" {
			t.Errorf("%+v: the route must break, and its spec stay as it was; got %+v", policy, m)
		}
	}
}

func TestEmailRulesMatchTheWholeDomain(t *testing.T) {
	rules := Allow{EmailDomains: []string{"kit.test"}}
	for email, want := range map[string]bool{
		"a@kit.test": true, "a@KIT.test": true, "a@sub.kit.test": false, "a@kit.test.other": false, "a@other@kit.test": false, "a@\u212ait.test": false, "kit.test": false,
	} {
		if got := rules.Admits("a", email, nil); got != want {
			t.Errorf("Admits(%q) = %v, want %v", email, got, want)
		}
	}
}

func TestAWildcardCertificateServesItsOwnersHostsAlone(t *testing.T) {
	pair := &tls.Certificate{}
	compile := func(host string) *Table {
		s := spec("app", host, "/")
		s.Certificates = []Certificate{{Hosts: []string{"*.x.test"}, Secret: s.Source.Object, Pair: pair}}
		table, _ := Compile([]*Spec{s}, Limits{HostNamespaces: map[string][]string{"bank.x.test": {"bank"}}})
		return table
	}
	for _, tt := range []struct {
		routed, asked string
		want          bool
	}{{"a.x.test", "a.x.test", true}, {"a.x.test", "b.x.test", false}, {"*.x.test", "b.x.test", true}, {"*.x.test", "bank.x.test", false}} {
		if got := compile(tt.routed).Certificate(tt.asked) == pair; got != tt.want {
			t.Errorf("routed on %s, served on %s: %v, want %v", tt.routed, tt.asked, got, tt.want)
		}
	}
}

func TestASolverCannotAnswerForALimitedHost(t *testing.T) {
	for _, host := range []string{AnyHost, "*.x.test"} {
		solver := spec("solver", host, "")
		solver.Prefixes, solver.Exact, solver.Challenge = nil, []string{ChallengePrefix + "t"}, true
		table, _ := Compile([]*Spec{solver}, Limits{HostNamespaces: map[string][]string{"bank.x.test": {"bank"}}})
		if !table.Match("", "free.x.test", solver.Exact[0]).Public || table.Match("", "bank.x.test", solver.Exact[0]).Route != nil {
			t.Errorf("a solver on %s must answer for a free host, and not for a limited one", host)
		}
	}
}
