package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// solverPod answers each challenge with its namespace, as a page that sets a cookie.
func solverPod(t *testing.T, namespace string) string {
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Set-Cookie", "planted=1")
		_, _ = fmt.Fprint(w, "by "+namespace)
	})
	return appAt(namespace+"/"+kit.SolverService, backend(t, answer))
}

func wantOnlyText(t *testing.T, answer kit.Reply, text string) {
	t.Helper()
	answer.Want(http.StatusOK, text)
	kit.Equal(t, "type", answer.Header.Get("Content-Type"), "text/plain; charset=utf-8")
	kit.Equal(t, "headers of its own", answer.Header.Get("Set-Cookie")+answer.Header.Get("X-Planted"), "")
}

func TestAnHTTPRouteSolvesAChallengeOverPlainHTTPAndPublishesNothingElse(t *testing.T) {
	t.Parallel()
	const host = "shop.example.test"
	route := func(token string, annotations ...string) string {
		return kit.SolverRoute("shop", "gateway/gateway", host, token, annotations...)
	}
	const filter = "filters: [{type: RequestHeaderModifier, requestHeaderModifier: {remove: [a]}}], matches:"
	lookalikes := map[string]string{
		"page.html": route("page.html"),
		"prefix":    strings.Replace(route("prefix"), "Exact", "PathPrefix", 1),
		"method":    strings.Replace(route("method"), "{path:", "{method: GET, path:", 1),
		"filter":    strings.Replace(route("filter"), "matches:", filter, 1),
		"other":     strings.Replace(route("other"), kit.SolverService, "site", 1),
		"newer":     strings.Replace(route("newer"), "matches:", "guard: a, matches:", 1),
	}
	// The certificate that is being issued is not there yet.
	manifests := kit.GatewayClass + app(t, "shop/site") + solverPod(t, "shop") + route("to-ken1") +
		kit.SharedGateway(kit.Listener("http", "HTTP", "80"),
			kit.Listener("shop", "HTTPS", "443", "hostname: "+host, terminating("missing"))) +
		kit.HTTPRoute("shop/site", host, kit.Rule("/", "site"))
	for _, lookalike := range lookalikes {
		manifests += lookalike
	}
	s, home := startTLS(t, t.TempDir(), manifests, "--gateway-api", "--public-namespaces", "web")
	challenges := "http://" + host + ":" + kit.Port(home) + challenge

	wantOnlyText(t, s.browser().Get(challenges+"to-ken1"), "by shop")
	s.browser().Get(challenges + "to-ken1/more").Want(http.StatusPermanentRedirect)
	for token := range lookalikes {
		s.browser().Get(challenges + token).Want(http.StatusPermanentRedirect)
	}
}

func TestASolversAnnotationsAddNothingToItsAnswer(t *testing.T) {
	t.Parallel()
	const header, notice = "response-headers: X-Planted: 1", "maintenance: Call this number"
	ingress := func(token, annotation string) string {
		manifest := kit.Ingress("eve/"+kit.SolverService, homeHost, []string{challenge + token}, annotation)
		return strings.Replace(manifest, kit.SolverService, token, 1)
	}
	s := startShared(t, solverPod(t, "eve")+ingress("a", header)+ingress("b", notice)+
		kit.SolverRoute("eve", "gateway/gateway", homeHost, "c", header)+
		kit.SolverRoute("eve", "gateway/gateway", homeHost, "d", notice), "--public-namespaces", "web")
	for _, token := range []string{"a", "b", "c", "d"} {
		wantOnlyText(t, s.browser().Get(s.home+challenge+token), "by eve")
	}
}

func TestAnHTTPRouteSolverHoldsNoHostAndAnswersForNoStranger(t *testing.T) {
	t.Parallel()
	solves := func(namespace, host string) string {
		return solverPod(t, namespace) + kit.SolverRoute(namespace, "gateway/gateway", host, namespace)
	}
	s := startShared(t, madeIn(2020, solves("eve", "shop.test")+solves("mallory", "")+solves("gateway", "shop.test"))+
		madeIn(2021, public(t, "shop/shop", "host: shop.test")+public(t, "wild/wild", "host: *.wild.test")+
			solves("wild", "a.wild.test")))

	s.lands("shop.test/ shop", "a.wild.test/ wild", "shop.test"+challenge+"eve shop", "shop.test"+challenge+"mallory shop")
	s.get("shop.test"+challenge+"gateway").Want(http.StatusOK, "by gateway")
	s.get("a.wild.test"+challenge+"wild").Want(http.StatusOK, "by wild")
	s.get("free.test"+challenge+"mallory").Want(http.StatusOK, "by mallory")
}

func TestASolverWorksOnAGatewayOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	port := kit.Port(s.reserve())
	s.start(kit.GatewayClass+app(t, "site")+solverPod(t, "default")+kit.Gateway("own", kit.Listener("http", "HTTP", port))+
		kit.Route("HTTPRoute", "site", "own", "*.example.test", kit.Rule("/", "site"))+
		kit.SolverRoute("default", "own", "own.example.test", "token"), "--gateway-api", "--public-namespaces", "web")
	site := "http://own.example.test:" + port

	wantOnlyText(t, s.browser().Get(site+challenge+"token"), "by default")
	s.browser().Get(site + "/").Want(http.StatusSeeOther)
	s.browser().Get(s.on("own.example.test") + challenge + "token").Want(http.StatusNotFound)
	kit.Omits(t, s.browser().SignIn(s.home+"/", "viewer").Want(http.StatusOK).Body, "solver-token")
}
