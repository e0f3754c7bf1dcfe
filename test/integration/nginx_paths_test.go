package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

var asNginx = []string{"--ingress-dialect", "nginx", "--ingress-auth", "none"}

// moved starts a gateway in the place of ingress-nginx.
func moved(t *testing.T, manifests string, flags ...string) *stack {
	return start(t, manifests, slices.Concat(asNginx, flags)...)
}

// movedTLS is moved with HTTPS. It also returns the port for plain HTTP.
func movedTLS(t *testing.T, manifests string, flags ...string) (*stack, string) {
	s, plain := startTLS(t, t.TempDir(), manifests, slices.Concat(asNginx, flags)...)
	return s, kit.Port(strings.TrimPrefix(plain, "http://"))
}

// ing returns an Ingress with ingress-nginx's annotations, and an Echo backend of its name.
// Of two, the one whose namespace and name sort first is the older.
func ing(t *testing.T, object, host, paths string, annotations ...string) string {
	return app(t, object) + kit.NginxIngress(object, host, paths, annotations...)
}

func withSpec(manifests, line string) string {
	return strings.Replace(manifests, "  ingressClassName: gateway\n", "  ingressClassName: gateway\n  "+line+"\n", 1)
}

// url adds the scheme and port to a host and path.
func (s *stack) url(address string) string {
	host, path, _ := strings.Cut(address, "/")
	return s.on(host) + "/" + path
}

func (s *stack) do(method, address string, headers ...string) kit.Reply {
	b := s.through(s.browser())
	b.TLS().InsecureSkipVerify = true
	return b.Do(method, s.url(address), nil, headers...)
}

func (s *stack) get(address string, headers ...string) kit.Reply {
	return s.do("GET", address, headers...)
}

// lands checks lines of an address and either a status, or a backend and maybe the target that it saw.
func (s *stack) lands(lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		address, want, _ := strings.Cut(line, " ")
		reply := s.get(address)
		got := strconv.Itoa(reply.Status)
		if reply.Status == http.StatusOK && want != "200" {
			got = reply.Seen().Backend
			if strings.Contains(want, " ") {
				got += " " + reply.Seen().Target
			}
		}
		kit.Equal(s.t, address, got, want)
	}
}

func TestNginxPathsAndHosts(t *testing.T) {
	t.Parallel()
	const fallback = "defaultBackend: {service: {name: %s, port: {number: 80}}}"
	s := moved(t, ing(t, "a/root", "a.test", "/")+ing(t, "b/short", "a.test", "/a")+ing(t, "c/long", "a.test", "/a/b")+
		ing(t, "c/exact", "a.test", "=/a =/e/ /dir/")+ing(t, "d/late", "a.test", "/a")+
		ing(t, "wild", "*.w.test", "/")+ing(t, "named", "x.w.test", "/only")+ing(t, "any", "", "/any")+
		ing(t, "alias", "b.test", "/", "server-alias: c.test, *.d.test, a.test")+ing(t, "beside", "b.test", "/beside")+
		withSpec(ing(t, "first", "e.test", "/a"), fmt.Sprintf(fallback, "first"))+
		withSpec(ing(t, "second", "e.test", "/b"), fmt.Sprintf(fallback, "second"))+
		ing(t, "guard", "f.test", "/a", "denylist-source-range: 127.0.0.1")+ing(t, "open", "f.test", "/b")+
		app(t, "last")+"---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: last}\n"+
		"spec: {ingressClassName: gateway, "+fmt.Sprintf(fallback, "last")+"}\n")
	s.lands("a.test/a exact", "a.test/a/ short", "a.test/a/b/c long", "a.test/ab root", "a.test/A root",
		"a.test/%61/x?q short /%61/x?q", "a.test/dir/x exact", "a.test/e/ exact", "a.test/e/x root",
		"a.test/x/../a/b 400", "a.test/a%2Fb long /a%2Fb", "a.test/../x 400",
		"y.w.test/ wild", "x.w.test/only named", "x.w.test/other 404", "z.y.w.test/any any", "unknown.test/x last",
		"c.test/ alias", "x.d.test/ alias", "c.test/beside beside",
		"e.test/b second", "e.test/other first", "f.test/other 403", "f.test/b open")
	s.get("a.test/dir?q=1").Redirects(http.StatusMovedPermanently, s.url("a.test/dir/?q=1"))
	s.get("a.test/e").Redirects(http.StatusMovedPermanently, s.url("a.test/e/"))
	s.log.Await(t, "Ingress d/late", "RouteConflict")
}

func TestOneRegexpMakesARegexpHost(t *testing.T) {
	t.Parallel()
	plain := ing(t, "a/root", "a.test", "/") + ing(t, "b/exact", "a.test", "=/exact /dir/") +
		ing(t, "b/admin", "a.test", "/admin", "whitelist-source-range: 192.0.2.1")
	regexps := ing(t, "c/api", "a.test", "/api/v[0-9]+ /t.e", "use-regex: true") +
		ing(t, "d/longer", "a.test", "/api/v1/users$ /tie", "use-regex: true")
	s := moved(t, plain+regexps)
	s.lands("a.test/API/v22x api", "a.test/x/api/v1 root", "a.test/api/v1/users longer", "a.test/api/v1/users/1 api",
		"a.test/tie longer", "a.test/toe api", "a.test/EXACTly exact", "a.test/ADMINx 403", "a.test/dir root")
	s.apply(plain)
	s.browser().Await(s.url("a.test/ADMINx"), http.StatusOK)
}

func TestWithoutTheDialectAGuardIsNoNarrower(t *testing.T) {
	t.Parallel()
	s := start(t, ing(t, "root", "a.test", "/")+ing(t, "open", "a.test", "/open")+
		ing(t, "admin", "a.test", "/admin", "whitelist-source-range: 192.0.2.1")+
		ing(t, "api", "a.test", "/api/v[0-9]+", "use-regex: true")+
		ing(t, "one", "b.test", "/one", "server-snippet: deny all;")+ing(t, "two", "b.test", "/two")+
		ing(t, "z/three", "b.test", "/three")+ing(t, "a/older", "b.test", "/older"), "--ingress-auth", "none", oneTeam)
	s.lands("a.test/ADMINx 403", "a.test/OPENx root", "a.test/API/v1 api",
		"b.test/one 403", "b.test/two 403", "b.test/three 403", "b.test/older older")
	s.log.Await(t, "does not reach the older Ingress a/older")
	s.get("a.test/open", "X_Under: 1").Passed("X_Under: 1", "X-Scheme:").Has("Server: gateway")
}

func TestNoRegexpTakesAnotherTenantsPlace(t *testing.T) {
	t.Parallel()
	const regexp = "use-regex: true"
	s := start(t, ing(t, "a/shop", "a.test", "/shop")+ing(t, "a/api", "a.test", "/api(/|$)(.*)", regexp)+
		ing(t, "b/thief", "a.test", "/(shop|api|free)/.*a*a*a*a*a* /api/a/very/long/path", regexp)+
		ing(t, "c/nested", "a.test", "/api/another/long/path"), "--ingress-auth", "none", oneTeam)
	s.lands("a.test/shop/x shop", "a.test/api/x api", "a.test/api/a/very/long/path api", "a.test/free/x thief",
		"a.test/api/another/long/path api")

	s = moved(t, app(t, "site", "host: a.test", "allow-groups: ops")+app(t, "admin", "host: a.test", "prefix: /admin")+
		ing(t, "a/thief", "a.test", "/.* /free/.* /(admin)/.*", regexp, "app-root: /free/",
			"server-snippet: location ~ . { return 200; }")+
		app(t, "b/open", "host: b.test", "prefix: /open", "auth: none")+app(t, "b/hidden", "host: b.test", "prefix: /hidden")+
		ing(t, "c/public", "b.test", "/public")+
		ing(t, "c/kept", "kept.test", "/")+ing(t, "a/meddler", "kept.test", "/x", "server-snippet: return 418;"),
		"--host-namespaces", "kept.test=c", oneTeam)
	s.lands("a.test/ 303", "a.test/x 303", "a.test/admin/x 303", "a.test/free/x 200",
		"b.test/hidden 303", "b.test/nothing 303", "b.test/public public", "kept.test/x kept")
	moved(t, ing(t, "a/app", "a.test", "/", "satisfy: any"), "--public-namespaces", "b").lands("a.test/ 303")
}

func TestNginxRewrites(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "strip", "a.test", "/app(/|$)(.*)", "rewrite-target: /$2", "x-forwarded-prefix: /app$1")+
		ing(t, "under", "b.test", "/x(.*)", "rewrite-target: /api/$1")+
		ing(t, "empty", "c.test", "/x(.*)", "rewrite-target: $1")+
		ing(t, "same", "d.test", "/a", "rewrite-target: /a")+
		ing(t, "idle", "e.test", "/", "rewrite-target: /", "x-forwarded-prefix: /p")+
		ing(t, "away", "f.test", "/(.*)", "rewrite-target: https://new.test/$1")+
		ing(t, "query", "g.test", "/a", "rewrite-target: /b?c=d")+
		ing(t, "named", "h.test", "/a", "rewrite-target: /$host/$namespace"))
	s.lands("a.test/app strip /", "a.test/APP/x/y?q=1 strip /x/y?q=1", "a.test/apple 404",
		"a.test/app/a%20b%3F%25%2Fc strip /a%20b%3F%25/c", "a.test/app/%0D%0Ax strip /%0D",
		"b.test/xy under /api/y", "b.test/x../secret 400", "b.test/x%252e%252e/secret 400", "b.test/x..;/secret 400",
		"c.test/x 500", "c.test/x/y empty /y", "d.test/a/x same /a", "e.test/x/y idle /x/y", "g.test/a/x query /a/x",
		"h.test/a named /h.test/default")
	s.get("a.test/app/x", "X-Forwarded-Prefix: /forged").Passed("X-Forwarded-Prefix: /app/")
	s.get("e.test/x").Passed("X-Forwarded-Prefix:")
	s.get("f.test/a%20b?q=1").Redirects(http.StatusFound, "https://new.test/a%20b?q=1")
}

func TestNginxRedirects(t *testing.T) {
	t.Parallel()
	const to = "https://new.test/page"
	s := moved(t, ing(t, "root", "a.test", "/app", "app-root: /app")+
		kit.NginxIngress("gone", "b.test", "/", "permanent-redirect: "+to)+
		ing(t, "code", "c.test", "/", "permanent-redirect: "+to, "permanent-redirect-code: 308",
			"whitelist-source-range: 192.0.2.1")+
		ing(t, "both", "d.test", "/", "permanent-redirect: https://old.test", "temporal-redirect: "+to,
			"temporal-redirect-code: 308")+
		ing(t, "bad", "e.test", "/", "permanent-redirect: https://new.test$request_uri")+
		ing(t, "bare", "f.test", "/", "from-to-www-redirect: true")+
		ing(t, "www", "www.g.test", "/", "from-to-www-redirect: true")+
		ing(t, "real", "h.test", "/", "from-to-www-redirect: true")+ing(t, "realwww", "www.h.test", "/a"))
	s.get("a.test/?q=1").Redirects(http.StatusFound, s.url("a.test/app"))
	s.get("b.test/x?q=1").Redirects(http.StatusMovedPermanently, to)
	s.get("c.test/x").Redirects(http.StatusPermanentRedirect, to)
	s.get("d.test/x").Redirects(http.StatusFound, to)
	s.get("www.f.test/a/").Redirects(http.StatusPermanentRedirect, s.url("f.test/a"))
	s.get("g.test/a?q=1").Redirects(http.StatusPermanentRedirect, s.url("www.g.test/a?q=1"))
	s.lands("a.test/app root", "e.test/ 503", "www.h.test/b 404", "f.test/ bare")
}

func TestNginxRedirectsToHTTPS(t *testing.T) {
	t.Parallel()
	const secured = "tls: [{hosts: [a.test]}]"
	s, port := movedTLS(t, withSpec(ing(t, "a/tls", "a.test", "/"), secured)+ing(t, "b/beside", "a.test", "/beside")+
		ing(t, "b/lax", "a.test", "/lax", "ssl-redirect: false")+
		ing(t, "b/slash", "a.test", "/s", "preserve-trailing-slash: true")+
		ing(t, "b/early", "a.test", "/early", "configuration-snippet: if ($request_method = PUT) { return 405; }")+
		ing(t, "plain", "b.test", "/")+ing(t, "forced", "c.test", "/", "force-ssl-redirect: true", "ssl-redirect: false")+
		ing(t, "b/acme", "a.test", "/.well-known/acme-challenge /closed", basicKeys...)+
		kit.Secret("b/users", "auth", annsLine))
	plain := func(method, address string) kit.Reply {
		return s.browser().Do(method, "http://"+strings.Replace(address, "/", ":"+port+"/", 1), nil)
	}
	plain("GET", "a.test/beside/").Redirects(http.StatusPermanentRedirect, s.url("a.test/beside"))
	plain("GET", "a.test/s/").Redirects(http.StatusPermanentRedirect, s.url("a.test/s/"))
	plain("GET", "c.test/x?q").Redirects(http.StatusPermanentRedirect, s.url("c.test/x?q"))
	plain("GET", "a.test/early").Want(http.StatusPermanentRedirect)
	plain("PUT", "a.test/early").Want(http.StatusMethodNotAllowed)
	plain("GET", "a.test/lax").Want(http.StatusOK).Has("Strict-Transport-Security:")
	plain("GET", "b.test/").Want(http.StatusOK)
	plain("GET", "a.test/.well-known/acme-challenge/x").Want(http.StatusOK)
	s.get("a.test/closed").Want(http.StatusUnauthorized)
	s.get("b.test/reply?Strict-Transport-Security=max-age=0").
		Has("Strict-Transport-Security: max-age=31536000; includeSubDomains")
}

func TestTheDialectServesHTTPSWithNoCertificate(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.home = strings.Replace(s.home, "http:", "https:", 1)
	s.start(ing(t, "app", "a.test", "/"), append([]string{"--listen", "off", "--tls-listen", s.address}, asNginx...)...)
	s.lands("a.test/ app")
}
