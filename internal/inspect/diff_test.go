package inspect

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/test/kit"
)

// A world is some objects, each of which is made from its own list of choices.
type world [][]int

const worldObjects, objectChoices = 8, 12

var (
	worldHosts = []string{"a.test", "a.test", "a.test", "b.a.test", "*.a.test", ""}
	worldPaths = []string{"/", "/a", "/a/b", "/b"}
	worldRules = []string{
		"auth: required", "auth: none", "auth: optional", "allow-groups: ops", "allow-groups: ops,dev", "allow-groups: dev",
		"allow-users: ann", "allow-email-domains: a.test", "allow-machines: ci:*", "allow-machines: ci:x",
		"read-only-groups: dev", "deny-users: ann", "deny-groups: dev", "require-claims: tier=gold", "require-acr: mfa",
		"allow-cidrs: 10.0.0.0/8", "allow-cidrs: 10.1.0.0/16", "deny-cidrs: 10.1.0.0/16", "public-cidrs: 10.1.0.0/16",
		"public-paths: /a/b", "public-paths: /a/c", "allow-origins: https://o.test", "audiences: api",
		"grants: bob=2999-01-01T00:00:00Z", "allow-grups: ops", "title: one", "title: two", "title: three",
	}
	worldMatches = []string{
		"", "", "", "method: POST", "headers: [{name: X-A, value: '1'}]", "queryParams: [{name: q, value: '1'}]",
		"headers: [{type: RegularExpression, name: X-A, value: '[0-9]+'}]",
	}
	worldExpressions = []string{"/a/.*", "/.*/c", "/[ab]", "/a/b/?"}
)

func randomWorld(random *rand.Rand) (w world) {
	for range worldObjects {
		choices := make([]int, objectChoices)
		for i := range choices {
			choices[i] = random.IntN(1 << 16)
		}
		w = append(w, choices)
	}
	return w
}

// edited changes one choice of one object.
func (w world) edited(random *rand.Rand) world {
	next, i := slices.Clone(w), random.IntN(len(w))
	next[i] = slices.Clone(next[i])
	next[i][random.IntN(objectChoices)] = random.IntN(1 << 16)
	return next
}

func (w world) manifests() string {
	pick := func(choice int, options ...string) string { return options[choice%len(options)] }
	text := kit.GatewayClass + kit.IngressClass() + kit.Service("one/x") + kit.Service("one/y") + kit.Service("two/x") +
		kit.Service("two/y")
	for i, c := range w {
		namespace, backend := pick(c[1], "one", "one", "two"), pick(c[2], "x", "y")
		name, host, path := fmt.Sprintf("%s/o%d", namespace, i), pick(c[3], worldHosts...), pick(c[4], worldPaths...)
		rules := []string{pick(c[5], worldRules...), pick(c[6], worldRules...)}
		floor := slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return c[7]%3 > 0 || rule[0] == 't' })
		switch kind := c[0] % 6; {
		case i == 0:
			text += kit.Namespace("one", floor...)
		case i == 1:
			text += kit.FlooredGateway(kit.Listener("https", "HTTPS", "443"), floor...)
		case kind == 0:
		case kind == 1:
			rules = append(rules, "prefix: "+path, "strip-prefix: "+pick(c[8], "true", "false"))
			text += kit.Service(name, rules...)
		case kind <= 3:
			if c[9]%4 == 0 {
				path, rules = pick(c[10], worldExpressions...), append(rules, kit.NginxPrefix+"use-regex: true")
			}
			object := kit.Ingress(name, host, []string{path}, rules...)
			object = strings.Replace(object, "pathType: Prefix", "pathType: "+pick(c[8], "ImplementationSpecific", "Exact"), 1)
			text += strings.Replace(object, fmt.Sprintf("service: {name: o%d", i), "service: {name: "+backend, 1)
		default:
			rule := kit.Rule(path, backend, nonEmpty([]string{pick(c[11], worldMatches...)})...)
			if c[9]%4 == 0 {
				rule = strings.Replace(rule, "PathPrefix, value: "+path,
					"RegularExpression, value: '"+pick(c[10], worldExpressions...)+"'", 1)
			}
			text += kit.HTTPRoute(name, host, rule, rules...)
		}
	}
	return text
}

func worldCallers() []auth.Caller {
	person := func(user, email, acr string, groups ...string) auth.Caller {
		s := &session.Session{Authentications: []session.Authentication{{ACR: []string{acr}, At: time.Now()}}}
		s.Identity = session.Identity{User: user, Email: email, EmailVerified: true, Groups: groups}
		if acr == "mfa" {
			s.Claims = map[string][]string{"tier": {"gold"}}
		}
		return auth.Caller{Session: s}
	}
	machine := func(name, audience string) auth.Caller {
		s := &session.Session{Identity: session.Identity{Machine: name}}
		return auth.Caller{Session: s, Credential: auth.JWT, Audiences: []string{audience}}
	}
	return []auth.Caller{
		auth.Nobody, person("ann", "ann@a.test", "pwd", "ops"), person("bob", "", "mfa"), person("cy", "", "mfa", "ops"),
		person("di", "", "pwd", "dev"), person("ed", "ed@a.test", "mfa", "dev", "ops"),
		machine("ci:x", "api"), machine("ci:y", "own"),
	}
}

func worldRequests() (all []*request.Request) {
	for _, host := range []string{"a.test", "b.a.test", "c.a.test", "d.c.a.test", "z.test"} {
		for _, path := range []string{"/", "/a", "/a/", "/ab", "/a/b", "/a/b/", "/a/b/c", "/a/c", "/A/z", "/b", "/b/c",
			"/z"} {
			for _, variant := range []struct {
				method, query string
				header        http.Header
			}{
				{"GET", "", nil}, {"POST", "", nil}, {"GET", "?q=1", http.Header{"X-A": {"22"}}}, {"GET", "",
					http.Header{"X-A": {"1"}}},
				{"POST", "", http.Header{"Origin": {"https://o.test"}, "Sec-Fetch-Site": {"cross-site"}}},
			} {
				r := &request.Request{Scheme: "https", Method: variant.method, Host: host, Target: path + variant.query,
					Header: variant.header}
				kit.Check(r.Parse())
				all = append(all, r)
			}
		}
	}
	return all
}

// realGains returns, by the Service that is gained, one request that only the later table lets through to it.
func realGains(t *testing.T, before, after *routes.Table) map[string]string {
	decider := auth.New(auth.Config{
		Members: routes.Allow{Anyone: true, Machines: []string{"*"}}, Audiences: []string{"own"}, Home: "a.test",
		Table: func() *routes.Table { return after }, Log: slog.New(slog.DiscardHandler), Metrics: worldMetrics,
	})
	sentAs := func(r *request.Request, selected *routes.Selection) string {
		if selected.Route == nil || selected.Route.Broken() {
			return ""
		}
		target, _ := live.Rewritten(selected.Route.Action.Rewrite, new(selected.Values(r, false)))
		return selected.Route.Action.Backend().Service.String() + " " + target
	}
	gains, callers := map[string]string{}, worldCallers()
	for _, r := range worldRequests() {
		was, is := before.Match(r), after.Match(r)
		wasSentAs, isSentAs := sentAs(r, &was), sentAs(r, &is)
		service, _, _ := strings.Cut(isSentAs, " ")
		if isSentAs == "" || gains[service] != "" || was.Route != nil && was.Route.Rule == is.Route.Rule &&
			was.Public == is.Public && wasSentAs == isSentAs && !was.Ambiguous {
			continue
		}
		for _, client := range []string{"10.1.0.1", "10.2.0.1", "192.0.2.1"} {
			r.Client = netip.MustParseAddr(client)
			for i, caller := range callers {
				allows := func(selected routes.Selection) bool {
					d := decider.Suppose(t.Context(), auth.Attempt{Request: r, Who: caller}, selected)
					return d.Verdict() == auth.Allow
				}
				if allows(is) && (wasSentAs != isSentAs || !allows(was)) {
					gains[service] = fmt.Sprintf("caller %d from %s: %s %s%s %v", i, client, r.Method, r.Host, r.Target, r.Header)
				}
			}
		}
	}
	return gains
}

var worldMetrics = metrics.New()

var worldFlags = []string{"--url=https://a.test", "--gateway-api", "--host-namespaces=*=*"}

func worldDiff() *Diff {
	c := &Diff{}
	kit.Must(kit.Must(kong.New(&c.Routing)).Parse(worldFlags))
	return c
}

func parsed(text string) input {
	return input{kit.Must(manifest.Reader{GatewayAPI: true}.Parse("world", text))}
}

func TestDiffMissesNoGainThatTheDeciderWouldGive(t *testing.T) {
	const rounds = 200
	c := worldDiff()
	withGains, unconfirmed := 0, 0
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := randomWorld(random)
		oldText, nextText := w.manifests(), w.edited(random).edited(random).edited(random).manifests()
		var m comparison
		kit.Check(m.make(t.Context(), c, parsed(oldText), parsed(nextText), false))
		gained := map[string]bool{}
		for _, change := range m.changes {
			gained[change.App] = gained[change.App] || change.Effect == reach.Gain
		}
		confirmed := realGains(t, m.before, m.after)
		for service, how := range confirmed {
			if !gained[service] {
				t.Fatalf("seed %d: %s is gained by %s, and the changes are %+v\n%s\n\nbecomes\n\n%s",
					seed, service, how, m.changes, oldText, nextText)
			}
		}
		if len(confirmed) > 0 {
			withGains++
		} else if slices.Contains(slices.Collect(maps.Values(gained)), true) {
			unconfirmed++
		}
		if len(m.changes) > 0 && oldText == nextText {
			t.Fatalf("seed %d: with no edit, the changes are %+v", seed, m.changes)
		}
	}
	// Neither silence nor a constant alarm would pass.
	kit.Between(t, "edits with a real gain", withGains, rounds/5, rounds)
	kit.Between(t, "edits with only gains that no caller here confirms", unconfirmed, 0, rounds/10)
}

// BenchmarkDiff compares two files of 5,000 routes, from their text on. The floor of each namespace changes.
func BenchmarkDiff(b *testing.B) {
	manifests := func(floor string) string {
		var text strings.Builder
		text.WriteString(kit.GatewayClass + kit.SharedGateway(kit.Listener("https", "HTTPS", "443")))
		for i := range 5000 {
			name, host := fmt.Sprintf("team%d/app%d", i/100, i), fmt.Sprintf("app%d.test", i)
			switch i % 4 {
			case 0:
				text.WriteString(kit.Service(name) + kit.Ingress(name, host, []string{"/"}, "allow-groups: ops,dev"))
			case 1:
				text.WriteString(kit.Service(name) + kit.HTTPRoute(name, host, kit.Rule("/", fmt.Sprint("app", i))))
			default:
				text.WriteString(kit.Service(name, fmt.Sprint("prefix: /app", i), "allow-groups: ops,dev"))
			}
			if i%100 == 0 {
				text.WriteString(kit.Namespace(fmt.Sprint("team", i/100), "allow-groups: "+floor))
			}
		}
		return text.String()
	}
	paths := []string{
		kit.WriteFile(b.TempDir(), "old.yaml", manifests("ops")), kit.WriteFile(b.TempDir(), "new.yaml",
			manifests("ops,dev")),
	}
	for b.Loop() {
		var c Diff
		var out strings.Builder
		command := kit.Must(kit.Must(kong.New(&c)).Parse(slices.Concat(worldFlags, paths, []string{"--settings=off"})))
		kit.Contains(b, c.Run(b.Context(), command, nil, &out).Error(), "someone gains access")
		kit.Equal(b, "gains", strings.Count("\n"+out.String(), "\n+ "), 5000)
	}
}
