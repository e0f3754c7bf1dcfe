package integration

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func readHead(from *bufio.Reader) (head string) {
	for {
		line, err := from.ReadString('\n')
		if head += line; err != nil || line == "\r\n" {
			return head
		}
	}
}

// headEcho answers with some lines, and with the request's head as its body.
func headEcho(t *testing.T, lines string) string {
	return rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		_, _ = io.WriteString(conn, "HTTP/1.0 200 Fine\r\n"+lines+"\r\n"+readHead(from))
	})
}

func TestHeadersKeepTheirSpellingAndOrder(t *testing.T) {
	t.Parallel()
	const sent = "SOAPAction: a\r\nx-one: 1\r\nEmpty: \r\nX-ONE: 2\r\ncookie: a=1;b=2\r\nPragma: no-cache\r\n"
	const answered = "ETag: a\r\nset-cookie: a=1\r\nWWW-Authenticate: b\r\nSet-Cookie: b=2\r\n"
	s := start(t, appAt("site", headEcho(t, answered), "prefix: /", "auth: none"))
	heard := s.raw("DELETE /" + requestHead + sent + "Content-Length: 0\r\nExpect:\r\n\r\n")
	kit.Contains(t, heard, "HTTP/1.1 200 Fine\r\n"+answered, sent+"X-Forwarded-For", "Content-Length: 0\r\n")
	kit.Omits(t, s.raw("DELETE /"+requestHead+"\r\n"), "Content-Length: 0\r\n")
}

func TestNoSpellingGetsAHeaderPastTheGateway(t *testing.T) {
	t.Parallel()
	const answered = "set-cookie: kept=1\r\nSET-COOKIE: _gateway=forged\r\nx-frame-OPTIONS: forged\r\nx-gone: forged\r\n" +
		"CONNECTION: x-HOP\r\nX-hop: forged\r\nkeep-ALIVE: forged\r\nsurrogate-CONTROL: forged\r\n"
	s := start(t, appAt("site", headEcho(t, answered), "prefix: /", "identity-headers: X-Name=user",
		"request-headers: X-Role: guest\nX-Internal:", "response-headers: X-Frame-Options: DENY\nX-Gone:"))
	session := strings.TrimPrefix(s.signedIn("admin").Cookies(s.home), "Cookie: ")
	for _, spell := range []func(string) string{strings.ToLower, strings.ToUpper, http.CanonicalHeaderKey} {
		head := "GET /" + requestHead + spell("Connection") + ": x-HOP\r\n" + spell("X-Kept") + ": 1\r\n" +
			spell("Cookie") + ": a=1\r\ncOOKIE: " + session + "\r\n"
		for name := range strings.FieldsSeq(`X-Forwarded-User X_Forwarded_User X-Forwarded-For X-Real-IP Forwarded
			Remote-User X-Name X-Role X_Role X-Internal X-Hop Keep-Alive Proxy-Authorization TE Upgrade`) {
			head += spell(name) + ": forged\r\n" + strings.ToLower(name) + ": forged\r\n"
		}
		heard := s.raw(head + "\r\n")
		kit.Omits(t, heard, "forged", session)
		kit.Contains(t, heard, spell("X-Kept")+": 1\r\n", spell("Cookie")+": a=1\r\n", "X-Forwarded-User: admin\r\n",
			"X-Name: admin\r\n", "X-Role: guest\r\n", "set-cookie: kept=1\r\n", "x-frame-OPTIONS: DENY\r\n")
	}
}

func TestAnUpgradeMayHaveABody(t *testing.T) {
	t.Parallel()
	const upgrade = "Connection: Upgrade\r\nUpgrade: tcp\r\n"
	heads := make(chan string, 1)
	// It switches before it has the body, and then echoes all that follows the head.
	address := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		head := readHead(from)
		_, _ = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\n"+upgrade+"\r\n")
		heads <- head
		_, _ = io.Copy(conn, from)
	})
	s := start(t, appAt("docker", address, "prefix: /", "auth: none"))
	conn := kit.Dial(t, s.address)
	kit.Must(io.WriteString(conn, "POST /exec"+keptHead+upgrade+"Content-Length: 4\r\n\r\nbo"))
	kit.Contains(t, receive(t, "the head", heads), upgrade, "Content-Length: 4\r\n")
	kit.Must(io.WriteString(conn, "dy, and more"))
	from := bufio.NewReader(conn)
	kit.Contains(t, readHead(from), "HTTP/1.1 101 UPGRADED\r\n"+upgrade)
	kit.Check(conn.CloseWrite())
	kit.Equal(t, "the echo", string(kit.Must(io.ReadAll(from))), "body, and more")

	// A server that leaves a GET's body unread must be told to close, and nothing else.
	kit.Contains(t, s.raw("GET /"+requestHead+upgrade+"Content-Length: 4\r\n\r\nbody"), "502 Bad Gateway")
	head := receive(t, "the head", heads)
	kit.Contains(t, head, "Connection: close\r\n")
	kit.Omits(t, head, "Upgrade")
}

func TestARulesTimeoutsCoverOnlyASocketsHandshake(t *testing.T) {
	t.Parallel()
	route := func(host, timeouts string, annotations ...string) string {
		return kit.HTTPRoute(host, host+".test", "{timeouts: {"+timeouts+"}, "+kit.To("site")+"}",
			append(annotations, "auth: none")...)
	}
	s := start(t, kit.GatewayClass+kit.SharedGateway(kit.Listener("http", "HTTP", "80"))+
		kit.Service("site")+kit.Endpoints("site", backend(t, kit.Echo("site")))+
		route("request", "request: 1s")+route("attempt", "backendRequest: 1s")+
		route("total", "request: 1h", "total-timeout: 1s"), "--gateway-api")
	b := s.browser()
	request, attempt := b.Socket(s.on("request.test")+"/ws"), b.Socket(s.on("attempt.test")+"/ws")
	total := b.Socket(s.on("total.test") + "/ws")
	// This begins later, so by its end the sockets have outlasted the limit.
	b.Get(s.on("request.test")+"/hang", "Connection: Upgrade", "Upgrade: websocket").
		Want(http.StatusGatewayTimeout, "limit of "+time.Second.String())
	kit.AwaitClose(t, total)
	kit.Equal(t, "under timeouts.request", kit.Ping(request), nil)
	kit.Equal(t, "under timeouts.backendRequest", kit.Ping(attempt), nil)
}

func TestAPassthroughHostIsMisdirectedOnAnothersConnection(t *testing.T) {
	t.Parallel()
	s, _ := startTLS(t, t.TempDir(), app(t, "site", "host: www.shop.test", "auth: none")+
		app(t, "vault", "sni: vault.shop.test", "auth: none"))
	for host, status := range map[string]string{"vault": "421", "www": "200", "none": "404"} {
		conn := tls.Client(kit.Dial(t, s.address), &tls.Config{ServerName: "apps.example.test", RootCAs: kit.CA().Pool})
		kit.Must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: "+host+".shop.test\r\n\r\n"))
		kit.Equal(t, host, statusesIn(readHead(bufio.NewReader(conn))), status)
	}
}
