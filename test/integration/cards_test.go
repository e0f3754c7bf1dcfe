package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// wantCards checks that each app has the one card with that link, and that following the link reaches the app.
func wantCards(t *testing.T, b *kit.Browser, home string, want map[string]string) {
	t.Helper()
	var got, wanted []string
	for line := range strings.Lines(kit.Cards(b.Visit(home + "/_oauth/apps").Want(http.StatusOK).Body)) {
		title, link := strings.Fields(line)[0], strings.Fields(line)[1]
		got = append(got, title+" "+link)
		kit.Equal(t, "the app at "+link, b.Visit(link).Seen().Backend, title)
	}
	for title, link := range want {
		wanted = append(wanted, title+" "+link)
	}
	slices.Sort(got)
	slices.Sort(wanted)
	kit.Equal(t, "the cards", strings.Join(got, "\n"), strings.Join(wanted, "\n"))
}

func TestACardsLinkReachesItsOwnRoute(t *testing.T) {
	t.Parallel()
	const regex = "use-regex: true"
	ingress := func(name, paths string, annotations ...string) string {
		return app(t, name) + kit.NginxIngress(name, name+".test", paths, annotations...)
	}
	route := func(name, match, more string) string {
		rule := fmt.Sprintf("{matches: [{%s}], %s %s}", match, more, kit.To(name))
		return app(t, name) + kit.HTTPRoute(name, name+".test", rule)
	}
	const toRoot = "filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}],"
	manifests := app(t, "plain", "host: plain.test", "prefix: /plain") +
		app(t, "exact", "host: exact.test", "exact: /page.html") +
		app(t, "stripped", "host: stripped.test", "prefix: /app", "strip-prefix: true") +
		app(t, "below", "host: below.test", "prefix: /docs") + app(t, "above", "host: below.test", "exact: /docs") +
		ingress("choice", "/(shop|store)(/|$)(.*)", regex) +
		ingress("second", "/(a-shop|store)/", regex) +
		app(t, "first") + kit.NginxIngress("first", "second.test", "/a-shop(/|$)(.*)(x|y)?", regex) +
		ingress("numbered", "/api/v[0-9]+", regex) +
		ingress("console", `/.*\.css$ /ui/console`, regex) +
		ingress("rewritten", "/app($|/)(.*)", "rewrite-target: /$2") +
		ingress("optional", "/?(.*)", "rewrite-target: /$1") +
		ingress("cased", "/Team.Site/(.*)", regex) +
		ingress("ended", "/status$", "rewrite-target: /") +
		route("replaced", "path: {type: PathPrefix, value: /app}", toRoot) +
		route("matched", `path: {type: RegularExpression, value: "/(?i:wiki)/[a-z]{2}/.*"}`, "") +
		route("posted", "method: POST", "") +
		app(t, "wild") + kit.Ingress("wild", "*.wild.test", []string{"/"})
	want := map[string]string{
		"plain": "plain.test/plain", "exact": "exact.test/page.html", "stripped": "stripped.test/app/",
		"below": "below.test/docs/", "above": "below.test/docs", "choice": "choice.test/shop/",
		"first": "second.test/a-shop/", "second": "second.test/store/", "numbered": "numbered.test/api/v1",
		"console": "console.test/ui/console", "rewritten": "rewritten.test/app/", "optional": "optional.test/",
		"cased": "cased.test/Team.Site/", "ended": "ended.test/status", "replaced": "replaced.test/app/",
		"matched": "matched.test/wiki/aa/",
	}
	for _, flags := range [][]string{nil, {"--ingress-dialect", "nginx"}} {
		s, links := startShared(t, manifests, flags...), map[string]string{}
		for title, address := range want {
			host, path, _ := strings.Cut(address, "/")
			links[title] = s.on(host) + "/" + path
		}
		wantCards(t, s.signedIn("viewer"), s.home, links)
	}
}

func TestARuleWithNoHostHasACard(t *testing.T) {
	t.Parallel()
	hostless := app(t, "any") + kit.Ingress("any", "", []string{"/any"})
	s := start(t, hostless)
	wantCards(t, s.signedIn("viewer"), s.home, map[string]string{"any": s.home + "/any"})

	s = start(t, hostless+app(t, "lab", "prefix: /lab"))
	wantCards(t, s.signedIn("viewer"), s.home,
		map[string]string{"any": s.on("any."+homeHost) + "/any", "lab": s.home + "/lab"})
}

func TestCardsLeadToNamedListenersAndToAGatewayOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.home = "https://" + homeHost + ":" + kit.Port(s.address)
	inner, secure, plain := s.reserve(), kit.Port(s.reserve()), kit.Port(s.reserve())
	manifests := app(t, "main", "prefix: /lab") + app(t, "lab", "prefix: /lab", "listener: inner") +
		app(t, "wiki", "subdomain: wiki", "listener: inner") +
		app(t, "shop") + kit.Ingress("shop", homeHost, []string{"/shop"}, "listener: inner") +
		kit.GatewayClass + kit.Issue("own", "own.test", "named.test").Secret("default", "own") +
		kit.Gateway("own", kit.Listener("http", "HTTP", plain), kit.Listener("https", "HTTPS", secure, terminating("own")),
			kit.Listener("named", "HTTPS", secure, "hostname: named.test", terminating("own"))) +
		app(t, "site") + kit.Route("HTTPRoute", "site", "own", "own.test", kit.Rule("/site", "site")) +
		app(t, "named") + kit.Route("HTTPRoute", "named", "own", "named.test", kit.Rule("/", "named")) +
		app(t, "ops") + kit.Route("HTTPRoute", "ops", "own", "own.test", kit.Rule("/ops", "ops"), "allow-groups: ops")
	s.start(manifests, append(kit.Issue("main", homeHost, "*."+homeHost).Flags(t.TempDir()),
		"--listen", s.reserve(), "--tls-listen", s.address, "--listener", "inner=https://"+inner, "--gateway-api")...)
	want := map[string]string{
		"main":  s.home + "/lab",
		"lab":   "https://" + homeHost + ":" + kit.Port(inner) + "/lab",
		"shop":  "https://" + homeHost + ":" + kit.Port(inner) + "/shop",
		"wiki":  "https://wiki." + homeHost + ":" + kit.Port(inner) + "/",
		"site":  "https://own.test:" + secure + "/site",
		"named": "https://named.test:" + secure + "/",
	}
	wantCards(t, s.signedIn("viewer"), s.home, want)
	want["ops"] = "https://own.test:" + secure + "/ops"
	wantCards(t, s.signedIn("admin"), s.home, want)
}

func TestASearchFindsTheAddressThatACardShows(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "a", "prefix: /shop-old")+app(t, "b", "prefix: /shop")+app(t, "wiki", "subdomain: wiki"))
	shown, wiki := strings.TrimPrefix(s.home, "http://"), s.on("wiki."+homeHost)
	for query, want := range map[string]string{
		shown + "/shop":     "b /shop Running\na /shop-old Running\n",
		shown + "/shop-old": "a /shop-old Running\n",
		"wiki." + shown:     "wiki " + wiki + "/ Running\n",
		"WIKI.apps.exa":     "wiki " + wiki + "/ Running\n",
		wiki + "/":          "wiki " + wiki + "/ Running\n",
		shown + "/other":    "",
		"example":           "",
	} {
		kit.Equal(t, query, s.cards("viewer", "?q="+url.QueryEscape(query)), want)
	}
}

func (s *stack) awaitCards(b *kit.Browser, want string) {
	s.t.Helper()
	kit.Eventually(s.t, func() error {
		return kit.Differ("the cards", strings.ReplaceAll(kit.Cards(b.Visit(s.home+"/_oauth/apps").Body), s.home, ""), want)
	})
}

func TestABadgeFollowsAPodWithNoRequestToIt(t *testing.T) {
	t.Parallel()
	starts, stops := newStoppedPod(t), newStoppedPod(t)
	server := kit.Serve(t, stops.listen(), kit.Echo("stops"))
	s := start(t, appAt("starts", starts.address, "prefix: /starts")+appAt("stops", stops.address, "prefix: /stops")+
		kit.Service("some", "prefix: /some")+kit.Endpoints("some", newStoppedPod(t).address, backend(t, kit.Echo("some"))))
	b := s.signedIn("viewer")
	b.Get(s.home + "/starts").Want(http.StatusBadGateway)
	s.awaitCards(b, "some /some Running\nstarts /starts Not answering\nstops /stops Running\n")

	kit.Serve(t, starts.listen(), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the portal sent the app %s %s", r.Method, r.URL)
	}))
	kit.Check(server.Close())
	s.awaitCards(b, "some /some Running\nstarts /starts Running\nstops /stops Not answering\n")
}

func TestABadgeGoesByTheBackendsThatGetTheVisitors(t *testing.T) {
	t.Parallel()
	pair := func(name, weight, primary, canary string) string {
		path := "/" + name
		return primary + canary + kit.NginxIngress(name, homeHost, path) +
			kit.NginxIngress(name+"-new", homeHost, path, "canary: true", "canary-weight: "+weight)
	}
	const weights = "{matches: [{path: {value: /d}}], " +
		"backendRefs: [{name: d, port: 80, weight: 0}, {name: d-new, port: 80, weight: 1}]}"
	s := startShared(t, pair("a", "100", kit.Service("a"), app(t, "a-new"))+
		pair("b", "0", kit.Service("b"), app(t, "b-new"))+
		pair("c", "100", app(t, "c"), kit.Service("c-new"))+
		app(t, "d")+kit.Service("d-new")+kit.HTTPRoute("d", homeHost, weights))
	b := s.signedIn("viewer")
	s.awaitCards(b, "a /a Running\nb /b Not running\nc /c Running\nd /d Not running\n")
	for path, status := range map[string]int{"/a": 200, "/b": 503, "/c": 200, "/d": 503} {
		b.Get(s.home + path).Want(status)
	}
}

func TestABrokenIngressOrHTTPRouteKeepsItsCardForThoseItWouldAdmit(t *testing.T) {
	t.Parallel()
	const slip = "timeout: 30 seconds"
	ingress := func(name string, annotations ...string) string {
		return kit.Ingress(name, homeHost, []string{"/" + name}, annotations...)
	}
	route := func(name string, annotations ...string) string {
		return kit.HTTPRoute(name, homeHost, kit.Rule("/"+name, name), annotations...)
	}
	var services string
	for _, name := range strings.Fields("a b c d unclear-1 unclear-2 unclear-3") {
		services += kit.Service(name)
	}
	s := startShared(t, services+ingress("a", slip)+route("b", slip)+
		ingress("c", slip, "allow-groups: ops")+route("d", "max-body: lots", "allow-groups: ops")+
		kit.Service("e", "allow-groups: ops")+ingress("e", slip)+
		ingress("unclear-1", slip, "allow-cidrs: 10.0.0")+route("unclear-2", slip, "alow-groups: ops")+
		kit.Service("unclear-4", "alow-groups: ops")+ingress("unclear-4", slip)+
		ingress("unclear-3", slip, kit.NginxPrefix+"whitelist-source-range: 10.0.0"))
	marked := func(names ...string) (cards string) {
		for _, name := range names {
			cards += name + " /" + name + " Not set up correctly\n"
		}
		return cards
	}
	kit.Equal(t, "the viewer's", s.cards("viewer", ""), marked("a", "b"))
	kit.Equal(t, "the admin's", s.cards("admin", ""), marked("a", "b", "c", "d", "e"))
	s.signedIn("admin").Get(s.home + "/a").Want(http.StatusServiceUnavailable)
}
