package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// oneTeam shares every host, for a test of what happens between namespaces on one.
const oneTeam = "--host-namespaces=*=*"

var metadataStart = regexp.MustCompile(`metadata:(\n  | \{)`)

// madeIn gives all objects a year of creation.
func madeIn(year int, manifests string) string {
	return metadataStart.ReplaceAllStringFunc(manifests, func(start string) string {
		field := fmt.Sprintf("creationTimestamp: '%d-01-01T00:00:00Z'", year)
		if strings.HasSuffix(start, "{") {
			return start + field + ", "
		}
		return start + field + "\n  "
	})
}

// settle applies manifests, and waits until they are in force.
func (s *stack) settle(manifests string) {
	s.t.Helper()
	host := fmt.Sprintf("marker-%d.example", s.markers.Add(1))
	s.apply(manifests + kit.Service("marker/marker", "host: "+host, "auth: none", "redirect: /"))
	kit.Eventually(s.t, func() error { return s.get(host + "/").Unless(http.StatusFound) })
}

func public(t *testing.T, object string, annotations ...string) string {
	return app(t, object, append(annotations, "auth: none")...)
}

// solver returns an Ingress as cert-manager makes them, with a backend that answers with its namespace.
func solver(t *testing.T, namespace, host string) string {
	object := namespace + "/cm-acme-http-solver-x"
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "by "+namespace) })
	return appAt(object, backend(t, answer)) + kit.NginxIngress(object, host, "="+challenge+namespace)
}

const challenge = "/.well-known/acme-challenge/"

func TestAHostBelongsToOneNamespace(t *testing.T) {
	t.Parallel()
	shop := madeIn(2020, public(t, "shop/shop", "host: shop.test, *.shop.test"))
	eve := madeIn(2021, public(t, "eve/login", "host: shop.test", "prefix: /login")+
		ing(t, "eve/www", "www.shop.test", "/")+
		app(t, "eve/api")+kit.HTTPRoute("eve/api", "shop.test", kit.Rule("/api", "api"), "auth: none")+
		public(t, "eve/own", "subdomain: eve"))
	gateway := kit.GatewayClass + kit.SharedGateway(kit.Listener("http", "HTTP", "80"))
	s := start(t, gateway+shop+eve, "--gateway-api", "--ingress-auth", "none")
	s.lands("shop.test/login shop", "www.shop.test/ shop", "shop.test/api shop", "eve."+homeHost+"/ own")
	s.log.Await(t, `object="Service eve/login" reason=RouteForbidden`, `object="Ingress eve/www" reason=RouteForbidden`,
		`object="HTTPRoute eve/api" reason=RouteForbidden`, "gateway/subdomain: login", "gateway/share-with: eve",
		"--host-namespaces shop.test=shop,eve", "--host-namespaces *.shop.test=shop,eve")

	s.settle(gateway + madeIn(2020, public(t, "shop/shop", "host: shop.test, *.shop.test", "share-with: ev*")) + eve)
	s.lands("shop.test/login login", "www.shop.test/ www", "shop.test/api api", "shop.test/ shop")
	s.settle(gateway + shop + eve)
	s.lands("shop.test/login shop", "www.shop.test/ shop", "shop.test/api shop")
}

func TestTheOperatorSharesAHost(t *testing.T) {
	t.Parallel()
	manifests := public(t, "hr/hr", "prefix: /hr") + public(t, "team-a/a", "prefix: /a") +
		public(t, "team-b/b", "prefix: /b") + public(t, "hr/x", "host: x.test") +
		public(t, "team-a/why", "host: x.test", "prefix: /y")
	start(t, manifests).lands(homeHost+"/hr hr", homeHost+"/a 303", "x.test/y x")
	start(t, manifests, "--host-namespaces", homeHost+"=team-*").
		lands(homeHost+"/hr 303", homeHost+"/a a", homeHost+"/b b", "x.test/y x")
	start(t, manifests, oneTeam).lands(homeHost+"/hr hr", homeHost+"/a a", "x.test/y why")
	start(t, manifests, "--host-namespaces", "*=hr,team-*").lands(homeHost+"/a 303", "x.test/y x")
}

func TestOnlyTheOperatorGivesTheSubdomainsOfTheURL(t *testing.T) {
	t.Parallel()
	manifests := public(t, "a/all", "host: *."+homeHost) + public(t, "b/wiki", "subdomain: wiki")
	s := start(t, manifests)
	s.lands("free."+homeHost+"/ 303", "wiki."+homeHost+"/ wiki")
	s.log.Await(t, "only the operator can give a wildcard", "--host-namespaces *."+homeHost+"=a")
	start(t, manifests, "--host-namespaces", "*."+homeHost+"=a,b").lands("free."+homeHost+"/ all",
		"wiki."+homeHost+"/ wiki")

	startShared(t, app(t, "a/all")+kit.HTTPRoute("a/all", "*.example.test", kit.Rule("/", "all"), "auth: none")).
		lands("free."+homeHost+"/ 303", "free.example.test/ all")

	// A broader wildcard serves what is free, and does not hold that host.
	start(t, public(t, "a/all", "host: *.example.test")+public(t, "b/app", "prefix: /app")).lands(homeHost + "/app app")
}

func TestWhoeverIsServingKeepsAHostOrPath(t *testing.T) {
	t.Parallel()
	shop := madeIn(2021, public(t, "shop/shop", "host: shop.test, www.wild.test, shared.test", "prefix: /cart/pay"))
	eve := func(annotations ...string) string { return madeIn(2020, public(t, "eve/eve", annotations...)) }
	s := start(t, shop+eve(), "--host-namespaces", "shared.test=*", "--ingress-auth", "none")
	for _, claim := range [][]string{
		{"host: shop.test, shared.test", "prefix: /cart/pay"},
		{"host: *.wild.test, shared.test", "prefix: /cart"},
		{"host: shop.test, shared.test", "exact: /cart/pay/now"},
	} {
		s.settle(shop + eve(claim...))
		s.lands("shop.test/cart/pay/now shop", "www.wild.test/cart/pay/now shop", "shared.test/cart/pay/now shop")
	}
	s.settle(shop + madeIn(2020, ing(t, "eve/eve", "shared.test", "/cart/.* /cart/pay/n.w", "use-regex: true")))
	s.lands("shared.test/cart/pay/now shop", "shared.test/cart/other eve")

	// The namespace keeps them while one object replaces another.
	claim := eve("host: shop.test, shared.test", "prefix: /cart/pay")
	s.settle(shop + claim)
	s.settle(madeIn(2022, public(t, "shop/next", "host: shop.test, shared.test", "prefix: /cart/pay")) + claim)
	s.lands("shop.test/cart/pay next", "shared.test/cart/pay next")

	// A path is free once its route has gone. A contested host is not, for an hour.
	s.settle(claim)
	s.lands("shared.test/cart/pay eve", "shop.test/cart/pay 404")
	s.log.Await(t, "for an hour after its last route")
	s.settle(shop + claim)
	s.lands("shared.test/cart/pay eve", "shop.test/cart/pay shop")

	// Between claims that arrive together, age decides.
	start(t, shop+claim).lands("shop.test/cart/pay eve")
}

func TestRulesWithNoHostAndSolversHoldNone(t *testing.T) {
	t.Parallel()
	s := start(t, madeIn(2020, ing(t, "eve/any", "", "/")+solver(t, "eve", "shop.test")+solver(t, "mallory", ""))+
		madeIn(2021, public(t, "shop/shop", "host: shop.test")+solver(t, "shop", "shop.test")+
			solver(t, "gateway", "shop.test")+public(t, "hr/hr", "host: hr.test")+solver(t, "certs", "hr.test")),
		"--ingress-auth", "none", "--host-namespaces", "hr.test=hr,certs")
	s.lands("shop.test/ shop", "other.test/ any", "shop.test"+challenge+"eve shop")
	for _, address := range []string{"shop.test" + challenge + "shop", "shop.test" + challenge + "gateway",
		"hr.test" + challenge + "certs", "other.test" + challenge + "mallory"} {
		s.get(address).Want(http.StatusOK, "by "+address[strings.LastIndexByte(address, '/')+1:])
	}

	start(t, solver(t, "mallory", "")+public(t, "shop/shop", "host: shop.test")).
		lands("shop.test" + challenge + "mallory shop")
}

func TestAnAliasIsAClaimLikeAnyOther(t *testing.T) {
	t.Parallel()
	shop := madeIn(2020, ing(t, "shop/shop", "shop.test", "/", "server-alias: www.shop.test")+
		ing(t, "shop/blog", "blog.test", "/", "from-to-www-redirect: true"))
	eve := madeIn(2021, ing(t, "eve/eve", "www.shop.test", "/")+ing(t, "eve/www", "www.blog.test", "/"))
	for _, flags := range [][]string{{}, {"--host-namespaces", "www.shop.test=shop"}} {
		start(t, shop+eve, append(flags, "--ingress-auth", "none")...).lands("www.shop.test/ shop", "www.blog.test/ 308")
	}
	moved(t, shop+eve).lands("www.shop.test/ shop")
	start(t, eve, "--ingress-auth", "none").lands("www.shop.test/ eve")

	// Nor can a neighbour give the app a name of its own choice.
	moved(t, shop+madeIn(2019, ing(t, "eve/eve", "shop.test", "/eve", "server-alias: eve.test"))).
		lands("eve.test/ 404", "eve.test/eve eve", "www.shop.test/ shop")
}

func TestAHostIsOneOnEveryPort(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	inner, tcp := s.reserve(), s.reserve()
	sni := func(object, host string) string {
		return appAt(object, rawBackend(t, kit.Greeter("greeter")), "listener: tcp", "sni: "+host, "auth: none")
	}
	s.start(madeIn(2020, public(t, "shop/shop", "host: shop.test, www.wild.test")+sni("shop/home", homeHost))+
		madeIn(2021, public(t, "eve/eve", "host: shop.test, *.wild.test", "listener: inner")+
			sni("eve/tls", "shop.test, db.test")),
		"--listener", "inner=http://"+inner, "--listener", "tcp=tcp://"+tcp)

	for host, want := range map[string]int{"shop.test": 404, "www.wild.test": 404, "free.wild.test": 200} {
		s.browser().Get("http://" + host + ":" + kit.Port(inner) + "/").Want(want)
	}
	for host, isPassed := range map[string]bool{homeHost: false, "shop.test": false, "db.test": true} {
		heard := kit.Converse(t, tcp, string(kit.ClientHello(host)))
		kit.Equal(t, host+" is passed through", strings.HasPrefix(heard, "greeter"), isPassed)
	}
	s.log.Await(t, "TLS is not passed through for "+homeHost+", which is the host of --url")
}

func TestABroaderRouteCannotSpoilAHostsCertificate(t *testing.T) {
	t.Parallel()
	hostless := withSpec(ing(t, "eve/any", "", "/"), "tls: [{secretName: tls, hosts: [shop.test, free.test]}]")
	s, _ := startTLS(t, t.TempDir(),
		madeIn(2020, kit.Issue("eve", "shop.test", "free.test").Secret("eve", "tls")+hostless)+
			madeIn(2021, kit.Issue("shop", "*.test").Secret("shop", "tls")+
				public(t, "shop/shop", "host: shop.test", "tls-secret: tls")))
	address := "127.0.0.1:" + kit.Port(s.home)
	kit.Equal(t, "on the host", kit.Served(address, "shop.test"), "shop")
	kit.Equal(t, "elsewhere", kit.Served(address, "free.test"), "eve")
}

func TestAReleaseMakesRoutesOnlyFromItsClass(t *testing.T) {
	t.Parallel()
	manifests := public(t, "notebook", "host: a.test") + public(t, "shared", "host: b.test", "class: contractors") +
		public(t, "typo", "host: c.test", "class: two words") + kit.NginxIngress("notebook", "d.test", "/") +
		ing(t, "wrong", "e.test", "/", "gateway/class: contractors")
	start(t, manifests, "--ingress-auth", "none").lands("a.test/ notebook", "b.test/ 404", "c.test/ 503", "e.test/ 503")
	start(t, manifests, "--ingress-auth", "none", "--class", "contractors").
		lands("a.test/ 404", "b.test/ shared", "c.test/ 503", "d.test/ notebook")
}

func TestNoBroaderRouteGetsAHeldHost(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	tcp, inner := s.reserve(), s.reserve()
	db := appAt("shop/db", rawBackend(t, kit.Greeter("greeter")), "listener: tcp", "sni: db.corp.test", "auth: none") +
		public(t, "shop/inner", "host: inner.test", "listener: inner")
	web := public(t, "shop/web", "host: www.corp.test")
	s.start(db+web, "--listener", "tcp=tcp://"+tcp, "--listener", "inner=http://"+inner, "--ingress-auth", "none")
	eve := madeIn(2020, app(t, "eve/wild", "host: *.corp.test")+ing(t, "eve/any", "", "/")+solver(t, "eve", ""))
	s.settle(db + web + eve)
	kit.Contains(t, kit.Converse(t, tcp, string(kit.ClientHello("db.corp.test"))), "greeter")
	s.lands("db.corp.test"+challenge+"eve 404", "inner.test/ 404", "free.corp.test/ 303", "free.test/ any")

	s.settle(db + eve)
	s.lands("www.corp.test/ 404")
	s.settle(db + web + eve)
	s.lands("www.corp.test/ web")
}

func TestTheDialectOpensOnlyAHostThatAnIngressHolds(t *testing.T) {
	t.Parallel()
	shop := func(annotations ...string) string {
		return madeIn(2020, public(t, "shop/shop", append(annotations, "host: shop.test")...))
	}
	eve := madeIn(2021, ing(t, "eve/eve", "shop.test", "/login"))
	s := moved(t, shop()+eve+solver(t, "shop", "shop.test"))
	s.lands("shop.test/login shop")
	s.settle(shop("share-with: eve") + eve)
	s.lands("shop.test/login eve")
	s.settle(shop() + eve)
	s.lands("shop.test/login shop")

	// A neighbour that came in by those rules stays when the holder moves on from its Ingress.
	s.settle(shop() + eve + ing(t, "shop/old", "shop.test", "/old"))
	s.settle(shop() + eve)
	s.lands("shop.test/login eve")
}

func TestARouteThatCanNeverBeServedHoldsNoHost(t *testing.T) {
	t.Parallel()
	start(t, madeIn(2020, kit.Service("eve/tls", "sni: "+homeHost, "auth: none"))+
		madeIn(2021, public(t, "web/home", "prefix: /"))).lands(homeHost + "/ home")
}
