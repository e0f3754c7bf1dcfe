package integration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// These tests speak to the gateway with another library than its own, so they also hold it to RFC 6455.

func echoBackend(t *testing.T) string {
	return rawBackend(t, func(conn net.Conn, from *bufio.Reader) { _, _ = io.Copy(conn, from) })
}

const offersTunnel = "Sec-WebSocket-Protocol: gateway.tunnel.v1"

// handshake returns the header of one, with more lines.
func handshake(more ...string) []string {
	return append(more, "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
		"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", offersTunnel)
}

// tunnel opens one to an echoBackend, and sees that it works.
func (s *stack) tunnel(path string, headers ...string) *websocket.Conn {
	s.t.Helper()
	socket, _, err := websocket.Dial(s.t.Context(), s.home+path, &websocket.DialOptions{ //nolint:bodyclose // Dial does
		HTTPClient:   s.browser().Client,
		HTTPHeader:   kit.NewRequest(http.MethodGet, s.home, nil, headers...).Header,
		Subprotocols: []string{"gateway.tunnel.v1"},
	})
	if err != nil {
		s.t.Fatalf("the tunnel at %s: %v", path, err)
	}
	s.t.Cleanup(func() { _ = socket.CloseNow() })
	kit.Check(bounceBytes(socket))
	return socket
}

func bounceBytes(socket *websocket.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), kit.Patience)
	defer cancel()
	writeErr := socket.Write(ctx, websocket.MessageBinary, []byte("ping"))
	_, echo, readErr := socket.Read(ctx)
	return errors.Join(writeErr, readErr, kit.Differ("the echo", string(echo), "ping"))
}

// closeReason waits for the close frame.
func closeReason(socket *websocket.Conn) string {
	ctx, cancel := context.WithTimeout(context.Background(), kit.Patience)
	defer cancel()
	_, _, err := socket.Read(ctx)
	return fmt.Sprint(err)
}

func TestOnlyATokenOpensATunnelOnEachAPI(t *testing.T) {
	t.Parallel()
	var reached atomic.Int64
	to := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		reached.Add(1)
		_, _ = io.Copy(conn, from)
	})
	s := start(t, sharedGateway+appAt("service", to, "prefix: /service", "tunnel: true")+
		appAt("ingress", to)+kit.Ingress("ingress", homeHost, []string{"/ingress"}, "tunnel: true")+
		appAt("httproute", to)+kit.HTTPRoute("httproute", homeHost, kit.Rule("/httproute", "httproute"), "tunnel: true"),
		"--gateway-api", "--ingress-auth", "none")
	viewer, stranger := s.signedIn("viewer"), s.browser()
	token := viewer.MintToken(s.home)
	for i, path := range []string{"/service", "/ingress", "/httproute"} {
		at := s.home + path
		viewer.Get(at, handshake()...).Want(http.StatusForbidden, "never the cookie")
		viewer.Get(at, handshake("Origin: "+s.home)...).Want(http.StatusForbidden, "gateway connect "+at)
		stranger.Get(at, handshake(kit.Basic("me", token), "Origin: "+s.home)...).Want(http.StatusForbidden)
		viewer.Visit(at).Want(http.StatusOK, "is a tunnel", "gateway connect "+at)
		viewer.Get(at+"/$(id)'").Want(http.StatusOK, "gateway connect '"+at+"/$(id)%27'")
		stranger.Get(at, append(handshake()[:4], bearer(token))...).Want(http.StatusBadRequest, "not a tunnel's handshake")
		kit.Equal(t, "connections to the backend", reached.Load(), int64(i))
		s.tunnel(path, bearer(token))
	}
	for _, headers := range [][]string{handshake(), handshake("Origin: " + s.home), handshake(bearer("gwt_x")),
		kit.Fetch} {
		seen := func(path string) string {
			reply := stranger.Get(s.home+path, headers...).Want(http.StatusUnauthorized)
			return strings.ReplaceAll(reply.Body, reply.Header.Get("X-Request-Id"), "") + fmt.Sprint(len(reply.Header))
		}
		kit.Equal(t, "what a stranger sees", seen("/service"), seen("/nothing"))
	}
}

func TestNoSettingOpensATunnelWithoutAToken(t *testing.T) {
	t.Parallel()
	to, manifests := echoBackend(t), ""
	mistakes := []string{"auth: none", "auth: optional", "public-paths: /", "public-cidrs: 127.0.0.0/8",
		"allow-origins: https://ui.example.test"}
	for i, mistake := range mistakes {
		manifests += appAt(fmt.Sprint("db", i), to, fmt.Sprint("prefix: /", i), "tunnel: true", mistake)
	}
	s := start(t, manifests+
		appAt("both", to, "prefix: /web", "public-paths: /web, /db", "prefix.db: /db", "tunnel.db: true")+
		appAt("behind", to, "tunnel: true")+kit.Ingress("behind", homeHost, []string{"/behind"}, "auth: none")+
		appAt("hr/db", to, "prefix: /hr", "tunnel: true")+kit.Namespace("hr", "allow-groups: ops", "public-paths: /hr/up")+
		appAt("own", to, "allow-groups: ops", "public-paths: /own/up")+
		kit.Ingress("own", homeHost, []string{"/own"}, "tunnel: true"), "--host-namespaces", homeHost+"=*")
	viewer, admin := bearer(s.signedIn("viewer").MintToken(s.home)), bearer(s.signedIn("admin").MintToken(s.home))
	b := s.browser()
	for i, mistake := range mistakes {
		key, _, _ := strings.Cut(mistake, ":")
		b.Get(fmt.Sprint(s.home, "/", i), handshake()...).Want(http.StatusUnauthorized)
		b.Get(fmt.Sprint(s.home, "/", i), handshake(viewer)...).Want(http.StatusServiceUnavailable, "gateway/"+key, "tunnel")
	}
	b.Get(s.home+"/db", handshake()...).Want(http.StatusUnauthorized)
	s.tunnel("/db", viewer)
	b.Get(s.home+"/behind", viewer).Want(http.StatusServiceUnavailable, "set gateway/tunnel here too")
	for _, path := range []string{"/hr/up", "/own/up"} {
		b.Get(s.home+path, handshake(viewer)...).Want(http.StatusForbidden)
		s.tunnel(path, admin)
	}
}

func TestEachKindOfRuleClosesATunnelAndSaysWhy(t *testing.T) {
	t.Parallel()
	to := echoBackend(t)
	cases := map[string]struct {
		rule, floor, reason string
		status              int
	}{
		"rules":    {"allow-groups: ops", "", "rules have changed", 403},
		"floor":    {"", "allow-groups: ops", "rules have changed", 403},
		"deny":     {"deny-users: viewer", "", "rules have changed", 403},
		"address":  {"allow-cidrs: " + elsewhere, "", "rules have changed", 403},
		"reader":   {"read-only-groups: staff", "", "read-only", 403},
		"reader2":  {"", "read-only-groups: staff", "read-only", 403},
		"step-up":  {"require-acr: mfa", "", "stronger or newer sign-in", 401},
		"disabled": {"enabled: false", "", "removed or changed", 404},
		"http":     {"tunnel: false", "", "removed or changed", 0},
	}
	var before, after string
	for name, tt := range cases {
		usual := []string{"prefix: /" + name, "tunnel: true"}
		before += appAt(name+"/db", to, usual...)
		if tt.floor != "" {
			after += appAt(name+"/db", to, usual...) + kit.Namespace(name, tt.floor)
		} else {
			after += appAt(name+"/db", to, append(usual, tt.rule)...)
		}
	}
	same := appAt("same", to, "prefix: /same", "tunnel: true")
	s := start(t, same+before, "--host-namespaces", homeHost+"=*")
	token := bearer(s.signedIn("viewer").MintToken(s.home))
	control, open := s.tunnel("/same", token), map[string]*websocket.Conn{}
	for name := range cases {
		open[name] = s.tunnel("/"+name, token)
	}
	s.settle(same + after)
	for name, tt := range cases {
		kit.Contains(t, name+": "+closeReason(open[name]), "StatusPolicyViolation", tt.reason)
		if tt.status != 0 {
			s.browser().Get(s.home+"/"+name, handshake(token)...).Want(tt.status)
			s.browser().Get(s.home+"/"+name, token).Want(tt.status)
		}
	}
	kit.Check(bounceBytes(control))
	s.log.Await(t, "route=reader/db credential=command_line cause=read_only")
}

func TestTimeAloneClosesATunnel(t *testing.T) {
	t.Parallel()
	to := echoBackend(t)
	usual := appAt("db", to, "prefix: /db", "tunnel: true")
	s := start(t, usual+appAt("granted", to, "prefix: /granted", "tunnel: true")+
		appAt("idle", to, "prefix: /idle", "tunnel: true", "idle-timeout: 1s"), "--oidc-audiences", "api")
	token, soon := bearer(s.signedIn("viewer").MintToken(s.home)), time.Now().Add(3*time.Second)
	jwt := s.idp.Sign(devidp.Claims{"sub": "a", "aud": "api", "preferred_username": "a", "exp": soon.Unix()})
	expiring, control := s.tunnel("/db", bearer(jwt)), s.tunnel("/db", token)
	granted := s.tunnel("/granted", token)
	kit.Contains(t, closeReason(s.tunnel("/idle", token)), "gateway/idle-timeout")
	s.apply(usual + appAt("granted", to, "prefix: /granted", "tunnel: true", "allow-groups: ops",
		"grants: viewer="+soon.Format(time.RFC3339)))
	kit.Contains(t, closeReason(granted), "your grant has ended")
	kit.Contains(t, closeReason(expiring), "the token has expired")
	kit.Check(bounceBytes(control))

	kit.Check(control.Write(t.Context(), websocket.MessageText, []byte("ping")))
	kit.Contains(t, closeReason(control), "StatusProtocolError")
}

func TestForwardAuthRefusesATunnel(t *testing.T) {
	t.Parallel()
	s := start(t, appAt("db", echoBackend(t), "prefix: /db", "tunnel: true")+app(t, "site", "prefix: /site"))
	token, b := bearer(s.signedIn("viewer").MintToken(s.home)), s.browser()
	check := func(at, path string, more ...string) kit.Reply {
		return b.Get(s.checks+at, append(forwarded(http.MethodGet, s.home+path), more...)...)
	}
	check("/", "/site", token).Want(http.StatusOK)
	check("/", "/db", token).Want(http.StatusForbidden, "Forward-auth refuses a route with gateway/tunnel")
	check("/service/default/db", "/any", token).Want(http.StatusForbidden, "gateway/tunnel")
	check("/", "/db", kit.Fetch...).Want(http.StatusUnauthorized)
}

func TestATunnelsClientCannotChooseTheBackend(t *testing.T) {
	t.Parallel()
	other := rawBackend(t, func(conn net.Conn, _ *bufio.Reader) { _, _ = io.WriteString(conn, "else") })
	const nginx = "nginx.ingress.kubernetes.io/"
	s := start(t, appAt("db", echoBackend(t))+appAt("next", other)+kit.Service("down")+
		kit.Ingress("db", homeHost, []string{"/db"}, "tunnel: true")+
		kit.Ingress("next", homeHost, []string{"/db"}, nginx+"canary: true", nginx+"canary-by-header: X-Next")+
		kit.Ingress("down", homeHost, []string{"/down"}, "tunnel: true", nginx+"default-backend: next"))
	token := bearer(s.signedIn("viewer").MintToken(s.home))
	s.tunnel("/db?host="+other, token, "X-Next: always")
	s.browser().Get(s.home+"/down", handshake(token)...).Want(http.StatusServiceUnavailable)
}

func TestATunnelsCardHasItsCommandAndNoLink(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "git", "prefix: /git", "prefix.ssh: /ssh", "tunnel.ssh: true", "allow-groups: ops",
		"read-only-groups: staff"))
	page := s.signedIn("admin").Visit(s.home+"/_oauth/apps").Want(http.StatusOK, "git ssh",
		">gateway connect "+s.home+"/ssh<", `href="`+s.home+`/git"`)
	kit.Omits(t, page.Body, `href="`+s.home+"/ssh")
	kit.Omits(t, s.signedIn("viewer").Visit(s.home+"/_oauth/apps").Want(http.StatusOK, "/git").Body, "gateway connect")
}

func TestNoOtherRouteSpeaksHTTPToATunnelsPort(t *testing.T) {
	t.Parallel()
	behind := func(name string, annotations ...string) string {
		return app(t, name, annotations...) + kit.Ingress(name, name+".test", []string{"/"}, "auth: none")
	}
	s := start(t, behind("published", "subdomain: db", "tunnel: true")+behind("bare", "tunnel: true")+
		behind("plain", "subdomain: web"))
	s.browser().Get(s.on("plain.test") + "/").Want(http.StatusOK)
	for _, host := range []string{"published.test", "bare.test"} {
		kit.Equal(t, host+" is served", s.browser().Get(s.on(host)+"/").Status == http.StatusOK, false)
	}
	s.log.Await(t, "its backend, Service default/published, is a tunnel")
}
