package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

const (
	homeHost      = "apps.example.test"
	traefikPrefix = "traefik.ingress.kubernetes.io/"
)

// besidePublicRoot starts a gateway on which whatever nothing else takes is public.
func besidePublicRoot(t *testing.T, manifests string, flags ...string) *stack {
	return start(t, app(t, "web/site", "prefix: /", "auth: none")+manifests, append(flags, oneTeam)...)
}

func guardedIngress(t *testing.T, prefixes []string, annotations ...string) string {
	return app(t, "admin") + kit.Ingress("admin", homeHost, prefixes, annotations...)
}

func (s *stack) wantClosed(paths ...string) {
	s.t.Helper()
	for _, path := range paths {
		s.through(s.browser()).Get(s.home + path).Want(http.StatusSeeOther)
	}
}

func (s *stack) wantPublic(paths ...string) {
	s.t.Helper()
	for _, path := range paths {
		s.through(s.browser()).Get(s.home + path).Want(http.StatusOK)
	}
}

func TestAGuardedRegexpClosesEveryURLThatItCouldMean(t *testing.T) {
	t.Parallel()
	for path, closed := range map[string][]string{
		"/api/v[0-9]+": {"/api/v1", "/api/v22/users", "/API/V1"},
		"/(admin|ops)": {"/admin", "/ops/x", "/OPS", "/%6Fps"},
		"/admin":       {"/admin", "/ADMIN/x", "/administrator"},
		"/a.min":       {"/admin"},
		"/x(?!y)":      {"/x", "/xz"}, // which Go cannot read
	} {
		s := besidePublicRoot(t, guardedIngress(t, []string{path}, kit.NginxPrefix+"use-regex: true"))
		s.wantClosed(closed...)
		s.wantPublic("/", "/about")
	}
	s := besidePublicRoot(t, guardedIngress(t, []string{"/admin"}, kit.NginxPrefix+"use-regex: true"))
	b := s.signedIn("admin")
	kit.Equal(t, "the path as it is written", b.Get(s.home+"/admin/x").Seen().Backend, "admin")
	kit.Equal(t, "in another case", b.Get(s.home+"/ADMIN/x").Seen().Backend, "admin")
}

func TestARegexpClosesNothingThatItsNamespaceCouldNotClaim(t *testing.T) {
	t.Parallel()
	everything := guardedIngress(t, []string{"/(.*)"}, kit.NginxPrefix+"use-regex: true")
	s := besidePublicRoot(t, everything+app(t, "web/shop", "prefix: /s", "auth: none"))
	s.wantPublic("/s", "/s/cart")
	s.wantClosed("/other")
	besidePublicRoot(t, everything, "--host-namespaces", homeHost+"=web").wantPublic("/other")
}

func TestPathsPastAnIngressesLimitAreClosed(t *testing.T) {
	t.Parallel()
	var paths []string
	for i := range 1002 {
		paths = append(paths, fmt.Sprint("/p", i))
	}
	s := besidePublicRoot(t, guardedIngress(t, paths))
	s.wantClosed("/p0", "/p1000", "/p1001/x")
	s.wantPublic("/about")
	s.signedIn("admin").Get(s.home+"/p1001").Want(http.StatusServiceUnavailable, "more than 1000 paths")
}

func TestATypoInAPlaceClosesItAlikeOnEveryReplica(t *testing.T) {
	t.Parallel()
	for _, typo := range []string{"/admin;", `"/admin"`, "/admin /other", "/admin/*", "https://" + homeHost + "/admin"} {
		site := app(t, "web/site", "prefix: /", "auth: none")
		s := start(t, site+kit.Service("admin", "prefix: /admin"), oneTeam)
		s.apply(site + kit.Service("admin", "prefix: "+typo))
		s.log.Await(t, "RouteBroken")
		for _, gateway := range []*stack{s, s.replica(oneTeam)} {
			gateway.wantClosed("/admin", "/admin/users")
			gateway.wantPublic("/about")
		}
	}
}

func TestAPathInAnUnknownKeyOrAHostClosesThatPathToo(t *testing.T) {
	t.Parallel()
	s := besidePublicRoot(t, kit.Service("x/a", "path: /a")+kit.Service("x/b", "host: "+homeHost+"/b")+
		kit.Service("a/docs", "exact: /docs", "link: /shop")+app(t, "web/shop", "prefix: /shop", "auth: none")+
		kit.Service("a/wiki", "subdomain: wiki", "healthcheck: /healthz")+app(t, "web/wiki", "subdomain: wiki", "auth: none"))
	s.wantClosed("/a/x", "/b/x", "/docs")
	s.wantPublic("/about", "/shop/cart")
	s.browser().Get(s.on("wiki."+homeHost) + "/page").Want(http.StatusSeeOther)
}

func TestTraefiksGuardsAreNotPassedOver(t *testing.T) {
	t.Parallel()
	public := func(annotation string) *stack {
		return besidePublicRoot(t, guardedIngress(t, []string{"/admin"}, "auth: none", annotation))
	}
	s := public(traefikPrefix + "router.tls.options: default-mtls@kubernetescrd")
	s.wantBroken(homeHost+"/admin", "RouteBroken", "router.tls.options")

	s = public(traefikPrefix + "router.entrypoints: websecure, internal")
	s.wantPublic("/admin")
	s.log.Await(t, "SettingIgnored", "internal", "may be private")
	kit.Omits(t, s.log.String(), "websecure")
}

func TestOnlyTheAllowlistCountsBesideAWhitelist(t *testing.T) {
	t.Parallel()
	s := start(t, guardedIngress(t, []string{"/"}, "auth: none",
		kit.NginxPrefix+"allowlist-source-range: 192.0.2.0/24", kit.NginxPrefix+"whitelist-source-range: 198.51.100.0/24"),
		"--trusted-proxies", "127.0.0.1")
	s.browser().Get(s.home+"/", "X-Forwarded-For: 192.0.2.1").Want(http.StatusOK)
	s.browser().Get(s.home+"/", "X-Forwarded-For: 198.51.100.1").Want(http.StatusForbidden)
}

func TestOtherProxiesIdentityHeadersDoNotPassSignIn(t *testing.T) {
	t.Parallel()
	manifests := app(t, "closed", "prefix: /closed", "public-paths: /closed/hook") +
		app(t, "open", "prefix: /open", "auth: none")
	s := start(t, manifests)
	b := s.signedIn("viewer")
	behind := s.replica("--trusted-proxies", "127.0.0.1")
	for _, name := range []string{"X-Voucher-Code", "X-Webauthn-Challenge", "X-Authentik-Csrf"} {
		kit.Equal(t, name, b.Get(s.home+"/closed", name+": kept").Seen().Header.Get(name), "kept")
	}
	for _, name := range []string{"Remote-User", "X-Remote-User", "X-WEBAUTH-USER", "remote_groups", "X-Authentik-Uid"} {
		header := name + ": forged"
		reaches := func(b *kit.Browser, path string) bool {
			return strings.Contains(fmt.Sprint(b.Get(s.home+path, header).Seen().Header), "forged")
		}
		kit.Equal(t, name+" behind sign-in", reaches(b, "/closed"), false)
		kit.Equal(t, name+" on that app's public path", reaches(b, "/closed/hook"), false)
		kit.Equal(t, name+" with no sign-in", reaches(b, "/open"), true)
		kit.Equal(t, name+" from a trusted proxy", reaches(behind.through(b), "/closed"), false)

		for _, check := range dialects {
			check(s.browser(), s.checks, "GET", s.home+"/closed", b.Cookies(s.home), header).Want(http.StatusForbidden)
			check(s.browser(), s.checks, "GET", s.home+"/open", header).Want(http.StatusOK)
		}
	}
}

func TestASolverPublishesOnlyWhatAnACMETokenCanBe(t *testing.T) {
	t.Parallel()
	const solver, challenges = "tenant/cm-acme-http-solver-x", "/.well-known/acme-challenge/"
	address := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Set-Cookie", "planted=1")
		switch strings.TrimPrefix(r.URL.Path, challenges) {
		case "large":
			_, _ = fmt.Fprint(w, strings.Repeat("x", 2000))
		case "moved":
			http.Redirect(w, r, "https://other.test", http.StatusFound)
		default:
			_, _ = fmt.Fprint(w, "token.digest")
		}
	}))
	paths := []string{challenges + "to-ken_1", challenges + "large", challenges + "moved", challenges + "page.html"}
	s := start(t, appAt(solver, address)+kit.Ingress(solver, homeHost, paths), "--public-namespaces", "web")
	answer := s.browser().Get(s.home+paths[0]).Want(http.StatusOK, "token.digest")
	kit.Equal(t, "type", answer.Header.Get("Content-Type"), "text/plain; charset=utf-8")
	kit.Equal(t, "sniffing", answer.Header.Get("X-Content-Type-Options"), "nosniff")
	kit.Equal(t, "cookies", answer.Header.Get("Set-Cookie"), "")
	s.browser().Get(s.home + paths[1]).Want(http.StatusBadGateway)
	s.browser().Get(s.home + paths[2]).Want(http.StatusBadGateway)
	s.wantClosed(paths[3], paths[0]+"/more")
}

func TestAPublicIngressWithNoServiceSaysSoToAnyone(t *testing.T) {
	t.Parallel()
	ingress := func(name string, annotations ...string) string {
		return kit.Ingress(name, homeHost, []string{"/" + name}, annotations...)
	}
	s, plain := startTLS(t, t.TempDir(), ingress("shop", "auth: none")+ingress("staff")+
		ingress("office", "auth: none", "allow-cidrs: 192.0.2.0/24"))
	page := s.browser().Get(plain+"/shop").Want(http.StatusServiceUnavailable, "there is no Service")
	kit.Omits(t, page.Body, "auth: none")
	for _, path := range []string{"/staff", "/office"} {
		s.browser().Get(plain + path).Want(http.StatusPermanentRedirect)
		s.wantClosed(path)
	}
}

func TestAForcedRedirectToHTTPSOutranksOneThatIsTurnedOff(t *testing.T) {
	t.Parallel()
	const old = "ingress.kubernetes.io/"
	for _, tt := range []struct {
		annotations []string
		status      int
	}{
		{[]string{old + "ssl-redirect: false"}, http.StatusOK},
		{[]string{old + "ssl-redirect: false", old + "force-ssl-redirect: true"}, http.StatusPermanentRedirect},
		{[]string{old + "ssl-redirect: false", kit.NginxPrefix + "force-ssl-redirect: true"}, http.StatusPermanentRedirect},
	} {
		s, plain := startTLS(t, t.TempDir(), guardedIngress(t, []string{"/"}, append(tt.annotations, "auth: none")...))
		s.browser().Get(plain + "/").Want(tt.status)
	}
}
