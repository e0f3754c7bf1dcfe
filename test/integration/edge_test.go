package integration

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// startTLS also returns the origin of the plain listener.
func startTLS(t *testing.T, certificates, manifests string, flags ...string) (*stack, string) {
	s := newStack(t)
	s.home = strings.Replace(s.home, "http:", "https:", 1)
	plain := s.reserve()
	flags = append(flags, kit.Issue("file", "apps.example.test", "*.apps.example.test").Flags(certificates)...)
	running := s.start(manifests, append(flags, "--listen", plain, "--tls-listen", s.address)...)
	return running, "http://apps.example.test:" + kit.Port(plain)
}

func TestCertificatesArePickedByNameAndRenewed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	manifests := app(t, "shop", "host: shop.test, apps.example.test", "auth: none", "tls-secret: shop") +
		app(t, "other/thief", "host: thief.test", "tls-secret: stolen") +
		kit.Issue("stolen", "shop.test").Secret("other", "stolen")
	s, _ := startTLS(t, folder, manifests+kit.Issue("first", "shop.test", "apps.example.test").Secret("default", "shop"))
	for name, want := range map[string]string{
		"Shop.test":         "first",
		"apps.example.test": "file",
		"thief.test":        "file",
		"":                  "file",
	} {
		kit.Equal(t, name, kit.Served(s.address, name), want)
	}
	reply := s.browser().Get(s.on("shop.test") + "/")
	kit.Equal(t, "protocol and scheme", reply.Proto+" "+reply.Seen().Header.Get("X-Forwarded-Proto"), "HTTP/2.0 https")
	kit.Contains(t, s.metrics(), `gateway_certificate_expiry_timestamp_seconds{host="shop.test"}`,
		"gateway_certificate_file_expiry_timestamp_seconds{")

	s.apply(manifests + kit.Issue("second", "shop.test").Secret("default", "shop"))
	kit.Issue("renewed", "apps.example.test").Flags(folder)
	kit.Eventually(t, func() error {
		served := kit.Served(s.address, "shop.test") + " " + kit.Served(s.address, "apps.example.test")
		return kit.Differ("certificates", served, "second renewed")
	})
	s.apply(manifests + strings.Replace(kit.Issue("third", "shop.test").Secret("default", "shop"), "tls.key", "key", 1))
	s.log.Await(t, "SettingIgnored", "its last good certificate is served")
	kit.Equal(t, "after a renewal with junk", kit.Served(s.address, "shop.test"), "second")
	s.apply(manifests)
	kit.Eventually(t, func() error { return kit.Differ("with no Secret", kit.Served(s.address, "shop.test"), "renewed") })
	old := tls.Client(kit.Dial(t, s.address), &tls.Config{
		ServerName: "apps.example.test",
		RootCAs:    kit.CA().Pool,
		MinVersion: tls.VersionTLS10,
		MaxVersion: tls.VersionTLS11,
	})
	kit.Equal(t, "TLS 1.1 is refused", old.Handshake() != nil, true)
}

func TestHTTPRedirectsToHTTPSExceptForTheSolver(t *testing.T) {
	t.Parallel()
	s, plain := startTLS(t, t.TempDir(), app(t, "site", "host: *.example.test")+app(t, "cm-acme-http-solver-x")+`---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: solver, annotations: {nginx.ingress.kubernetes.io/whitelist-source-range: "0.0.0.0/0,::/0"}}
spec:
  ingressClassName: gateway
  rules:
  - host: apps.example.test
    http:
      paths:
      - path: /.well-known/acme-challenge/token
        pathType: ImplementationSpecific
        backend: {service: {name: cm-acme-http-solver-x, port: {number: 80}}}
`, "--public-namespaces", "other")
	b := s.browser()
	for _, target := range []string{"/a%2Fb?x=1", "/_oauth/start", "/.well-known/acme-challenge/token/more"} {
		kit.Equal(t, "redirect", b.Get(plain+target).Want(http.StatusPermanentRedirect).Location(), s.home+target)
	}
	kit.Equal(t, "solver", b.Get(plain+"/.well-known/acme-challenge/token").Seen().Backend, "cm-acme-http-solver-x")
	kit.Equal(t, "the wildcard's route", b.SignIn(s.home+"/", "admin").Seen().Backend, "site")
}

func TestHTTPSBackendsAreVerified(t *testing.T) {
	t.Parallel()
	listener, certificate := kit.Listen(t, "127.0.0.1:0"), kit.Issue("backend", "good.default.svc", "inner.test")
	kit.Serve(t, certificate.Secure(listener), kit.Echo("secure"))
	secure := func(name string, annotations ...string) string {
		return appAt(name, listener.Addr().String(),
			append(annotations, "prefix: /"+name, "auth: none", "backend-protocol: HTTPS")...)
	}
	s := start(t, certificate.Secret("default", "ca")+
		secure("good", "backend-ca-secret: ca")+
		secure("named", "backend-ca-secret: ca", "backend-server-name: inner.test")+
		secure("misnamed", "backend-ca-secret: ca")+
		secure("untrusted", "backend-server-name: inner.test")+
		app(t, "h2c", "prefix: /h2c", "auth: none", "backend-protocol: h2c"))
	b := s.browser()
	for path, status := range map[string]int{
		"/good":       200,
		"/good/again": 200,
		"/named":      200,
		"/misnamed":   502,
		"/untrusted":  502,
	} {
		b.Get(s.home + path).Want(status)
	}
	kit.Equal(t, "socket", kit.Ping(b.Socket(s.home+"/good/ws")), nil)
	kit.Contains(t, s.log.String(), "gateway/backend-ca-secret")
	seen := b.Do("POST", s.home+"/h2c/a%2Fb?x", strings.NewReader("body")).Seen()
	kit.Equal(t, "over h2c", seen.Proto+" "+seen.Target, "HTTP/2.0 /h2c/a%2Fb?x")
}

func TestNamedListenersCarryTCPAndHTTP(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	ssh, closed, unmarked, idle, web := s.reserve(), s.reserve(), s.reserve(), s.reserve(), s.reserve()
	greeter := rawBackend(t, kit.Greeter("hello"))
	s.start(appAt("ssh", greeter, "listener: ssh", "auth: none")+
		appAt("closed", greeter, "listener: closed", "auth: none", "allow-cidrs: 192.0.2.1")+
		appAt("unmarked", greeter, "listener: unmarked")+
		appAt("idle", greeter, "listener: idle", "auth: none", "idle-timeout: 200ms")+
		app(t, "web", "listener: web"),
		"--listener", "ssh=tcp://"+ssh,
		"--listener", "closed=tcp://"+closed+",unmarked=tcp://"+unmarked+",idle=tcp://"+idle+",web=http://"+web)
	kit.Equal(t, "with a half-close", kit.Converse(t, ssh, "words "), "hello\nwords bye")
	kit.Equal(t, "from another network", kit.Converse(t, closed, "x"), "")
	kit.Equal(t, "without auth: none", kit.Converse(t, unmarked, "x"), "")
	kit.Contains(t, s.log.String(), "TCP has no sign-in")
	kit.Equal(t, "until idle", string(kit.Must(io.ReadAll(kit.Dial(t, idle)))), "hello\n")

	b := s.browser()
	served := b.SignIn("http://apps.example.test:"+kit.Port(web)+"/x", "admin").Seen().Backend
	kit.Equal(t, "on its listener", served, "web")
	b.Get(s.home + "/x").Want(http.StatusNotFound)
}

func TestTLSPassesThroughByServerName(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	address, manifests := s.reserve(), ""
	for _, name := range []string{"a", "b"} {
		listener := kit.Listen(t, "127.0.0.1:0")
		kit.ServeRaw(kit.Issue(name, "db-"+name).Secure(listener), kit.Greeter(name))
		manifests += appAt(name, listener.Addr().String(), "listener: tls", "sni: db-{name}", "auth: none")
	}
	s.start(manifests, "--listener", "tls=tcp://"+address)
	for _, name := range []string{"a", "b"} {
		conn := tls.Client(kit.Dial(t, address), &tls.Config{ServerName: "db-" + name, RootCAs: kit.CA().Pool})
		kit.Equal(t, "greeting", kit.Must(bufio.NewReader(conn).ReadString('\n')), name+"\n")
	}
	kit.Contains(t, kit.Served(address, "db-c"), "EOF")
	kit.Equal(t, "with no TLS", kit.Converse(t, address, "GET / HTTP/1.0\r\n\r\n"), "")
}

func TestPROXYProtocolIsBelievedFromTrustedProxiesOnly(t *testing.T) {
	t.Parallel()
	const v1 = "PROXY TCP4 192.0.2.7 192.0.2.1 1000 80\r\n"
	const v2 = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x08\xc0\x00\x02\x01\x03\xe8\x00\x50"
	s := newStack(t)
	tcp := s.reserve()
	manifests := app(t, "site", "prefix: /", "auth: none")
	s.start(manifests+
		appAt("db", rawBackend(t, kit.Greeter("db")), "listener: db", "auth: none", "allow-cidrs: 192.0.2.7"),
		"--proxy-protocol", "--trusted-proxies", "127.0.0.0/8", "--listener", "db=tcp://"+tcp)
	request := "GET /" + requestHead + "X-Forwarded-For: 198.51.100.1\r\n\r\n"
	kit.Contains(t, s.raw(v1+request), `"X-Forwarded-For":["192.0.2.7"]`)
	kit.Contains(t, s.raw(v2+request), `"X-Forwarded-For":["192.0.2.8"]`)
	kit.Equal(t, "with no header", s.raw(request), "")
	kit.Equal(t, "TCP", kit.Converse(t, tcp, v1+"x"), "db\nxbye")
	kit.Equal(t, "TCP from elsewhere", kit.Converse(t, tcp, v2+"x"), "")
	refused := start(t, manifests, "--proxy-protocol", "--trusted-proxies", "192.0.2.1").raw(v1 + request)
	kit.Contains(t, refused, "400 Bad Request")
}
