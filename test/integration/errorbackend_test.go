package integration

import (
	"bufio"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

const (
	useErrors = "error-backend: errors"
	// byErrors is in each answer of an Echo backend of that name.
	byErrors = `"Backend":"errors"`
)

func answersWith(t *testing.T, status int, body string) string {
	return backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "from=pod")
		w.Header().Set("Cache-Control", "max-age=600")
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}))
}

func TestAnErrorBackendGivesThePagesOnEachAPI(t *testing.T) {
	t.Parallel()
	s := startShared(t, app(t, "errors")+kit.Service("down", "prefix: /down", useErrors)+
		appAt("rude", rawBackend(t, func(net.Conn, *bufio.Reader) {}), "prefix: /rude", "error-backend: errors:http")+
		app(t, "slow", "prefix: /slow", "timeout: 50ms", useErrors)+
		appAt("busy", answersWith(t, 503, "the app's own"), "prefix: /busy", useErrors)+
		appAt("bug", answersWith(t, 500, "the app's own"), "prefix: /bug", useErrors)+
		appAt("static", answersWith(t, 200, "Sorry"))+kit.Service("blog", "prefix: /blog", "error-backend: static")+
		kit.Service("shop")+kit.Ingress("shop", "shop.test", []string{"/"}, "auth: none", useErrors)+
		kit.HTTPRoute("api", "api.test", kit.Rule("/", "shop"), "auth: none", useErrors))
	b := s.signedIn("viewer")
	b.Get(s.home+"/rude").Want(http.StatusBadGateway, byErrors, `"X-Code":["502"]`)
	b.Get(s.home+"/slow/hang").Want(http.StatusGatewayTimeout, byErrors)
	b.Get(s.on("shop.test")+"/").Want(http.StatusServiceUnavailable, byErrors)
	b.Get(s.on("api.test")+"/").Want(http.StatusServiceUnavailable, byErrors)
	b.Visit(s.home+"/busy").Want(http.StatusServiceUnavailable, byErrors)
	b.Get(s.home+"/busy").Want(http.StatusServiceUnavailable, "the app's own")
	b.Visit(s.home+"/bug").Want(http.StatusInternalServerError, "the app's own")
	static := b.Get(s.home+"/blog").Want(http.StatusServiceUnavailable, "Sorry")
	kit.Equal(t, "its cookie", static.Header.Get("Set-Cookie"), "")
	kit.Contains(t, static.Header.Get("Cache-Control"), "no-store")

	var seen kit.Seen
	reply := b.Do(http.MethodPost, s.home+"/down/a?token=1", strings.NewReader("secret"),
		"Cookie: app=secret", "X-Api-Key: secret", "X-Code: 200", "Accept-Language: de")
	kit.Check(json.Unmarshal([]byte(reply.Want(http.StatusServiceUnavailable).Body), &seen))
	kit.Equal(t, "what it is asked", seen.Method+" "+seen.Target+" "+seen.Header.Get("X-Code"), "GET / 503")
	kit.Equal(t, "the body", seen.BodyBytes, 0)
	kit.Equal(t, "the headers", strings.Join(slices.Sorted(maps.Keys(seen.Header)), " "),
		"Accept-Language X-Code X-Request-Id")
}

func TestOurOwnPageStandsWhereAnErrorBackendMayNotOrCannotAnswer(t *testing.T) {
	t.Parallel()
	down := func(object string, annotations ...string) string {
		_, name := kit.Split(object)
		return kit.Service(object, append(annotations, "prefix: /"+name, "auth: none")...)
	}
	pod := backend(t, kit.Echo("errors"))
	s := start(t, appAt("errors", pod)+down("control", useErrors)+
		down("lan", useErrors, "allow-cidrs: 192.0.2.0/24")+down("closed", useErrors, "maintenance: Back soon")+
		kit.Service("empty")+down("a", "error-backend: empty")+
		appAt("lost", answersWith(t, 404, "errors"))+down("b", "error-backend: lost")+
		down("c", "error-backend: missing")+down("d", "error-backend: hr/errors")+
		appAt("admin", pod, "prefix: /admin")+down("e", "error-backend: admin")+
		appAt("ruled", pod, "allow-groups: ops")+down("f", "error-backend: ruled")+
		appAt("wiki", pod)+kit.Ingress("wiki", "wiki.test", []string{"/"})+down("g", "error-backend: wiki")+
		kit.Namespace("hr", "auth: required", "public-paths: /h")+appAt("hr/errors", pod)+down("hr/h", useErrors),
		oneTeam)
	b := s.browser()
	b.Get(s.home+"/control").Want(http.StatusServiceUnavailable, byErrors)
	kit.Omits(t, b.Get(s.home+"/lan").Want(http.StatusForbidden).Body, byErrors)
	b.Get(s.home+"/closed").Want(http.StatusServiceUnavailable, "Back soon")
	for _, name := range "abcdefgh" {
		b.Get(s.home+"/"+string(name)).Want(http.StatusServiceUnavailable, "The app is not running")
	}
	s.log.Await(t, "answered 404", "there is no such Service", "in the same namespace", "its pages would skip",
		"a route protects Service default/wiki")
}
