package integration

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func terminating(secret string) string {
	return "tls: {mode: Terminate, certificateRefs: [{name: " + secret + "}]}"
}

const passingThrough = "tls: {mode: Passthrough}"

func TestListenersComeAndGoAndLeaveOthersConnectionsAlone(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	stays, comes := s.reserve(), s.reserve()
	web, raw := kit.Listener("web", "HTTP", kit.Port(stays)), kit.Listener("raw", "TCP", kit.Port(comes))
	rest := kit.GatewayClass + app(t, "site") + appAt("greeter", rawBackend(t, kit.Greeter("hello"))) +
		kit.Route("HTTPRoute", "site", "own", "", kit.Rule("/", "site"), "auth: none") +
		kit.Route("TCPRoute", "greeter", "own", "", "{"+kit.To("greeter")+"}", "auth: none")
	s.start(rest+kit.Gateway("own", web), "--gateway-api")
	socket := s.browser().Socket("http://" + stays + "/ws")
	s.browser().Get("http://" + s.address + "/").Want(http.StatusNotFound)

	s.apply(rest + kit.Gateway("own", web, raw))
	s.log.Await(t, "Gateway default/own:"+kit.Port(comes))
	kit.Equal(t, "heard", kit.Converse(t, comes, "x"), "hello\nxbye")

	s.apply(rest + kit.Gateway("own", web))
	kit.Eventually(t, func() error {
		conn, err := net.Dial("tcp", comes)
		if err == nil {
			_ = conn.Close()
		}
		return kit.Differ("the port is closed", err != nil, true)
	})
	kit.Check(kit.Ping(socket))
}

func TestSignInWorksOnAGatewayWithAnAddressOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	main, secure, plain := s.reserve(), kit.Port(s.reserve()), kit.Port(s.reserve())
	s.home = "https://" + homeHost + ":" + kit.Port(main)
	s.start(kit.GatewayClass+app(t, "site")+kit.Issue("own", "own.example.test").Secret("default", "own")+
		kit.Gateway("own", kit.Listener("http", "HTTP", plain), kit.Listener("https", "HTTPS", secure, terminating("own")))+
		kit.Route("HTTPRoute", "site", "own", "own.example.test", kit.Rule("/", "site"), "allow-groups: ops"),
		append(kit.Issue("main", homeHost).Flags(t.TempDir()), "--tls-listen", main, "--gateway-api")...)
	site, b := "https://own.example.test:"+secure, s.browser()

	kit.Equal(t, "user", b.SignIn(site+"/page", "admin").Seen().User(), "admin")
	s.browser().SignIn(site+"/page", "viewer").Want(http.StatusForbidden)
	b.Visit(s.home+"/").Want(http.StatusOK, `href="`+site+`/"`)
	overHTTP := b.Get("http://own.example.test:" + plain + "/page").Want(http.StatusPermanentRedirect)
	kit.Equal(t, "sent on to", overHTTP.Location(), "https://own.example.test/page")
	kit.Equal(t, "the certificate for the home host there", kit.Served("127.0.0.1:"+secure, homeHost), "own")
}

// greetingOver returns the first line that a TLS server name leads to, or "".
func greetingOver(address, name string) string {
	conn, err := tls.Dial("tcp", address, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.CloseWrite()
	line, _ := bufio.NewReader(io.LimitReader(conn, 100)).ReadString('\n')
	return strings.TrimSpace(line)
}

func TestRoutesForWholeConnectionsMustBePublicAndTakeNoProtectedHost(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	secure, raw := s.reserve(), s.reserve()
	vault := kit.Listen(t, "127.0.0.1:0")
	kit.ServeRaw(kit.Issue("vault", "free.example.test").Secure(vault), kit.Greeter("vault"))
	passed := func(name, host string, annotations ...string) string {
		return kit.Route("TLSRoute", name, "own", host, "{"+kit.To("vault")+"}", annotations...)
	}
	manifests := sharedGateway + app(t, "site") + appAt("vault", vault.Addr().String()) +
		appAt("greeter", rawBackend(t, kit.Greeter("hello"))) +
		kit.Gateway("own",
			kit.Listener("tls", "TLS", kit.Port(secure), passingThrough), kit.Listener("raw", "TCP", kit.Port(raw))) +
		kit.HTTPRoute("site", "guarded.example.test", kit.Rule("/", "site")) +
		passed("free", "free.example.test", "auth: none") +
		passed("unsaid", "unsaid.example.test") +
		passed("guarded", "guarded.example.test", "auth: none") +
		passed("wide", "*.wide.example.test", "auth: none") +
		passed("home", homeHost, "auth: none") +
		kit.Route("TCPRoute", "unsaid", "own", "", "{"+kit.To("greeter")+"}")
	s.start(manifests, "--gateway-api")

	for host, want := range map[string]string{
		"free.example.test":    "vault",
		"a.wide.example.test":  "vault",
		"unsaid.example.test":  "",
		"guarded.example.test": "",
		homeHost:               "",
	} {
		kit.Equal(t, host, greetingOver(secure, host), want)
	}
	kit.Equal(t, "heard over TCP", kit.Converse(t, raw, "x"), "")
	kit.Contains(t, s.problems(), "a TLSRoute has no sign-in", "a TCPRoute has no sign-in",
		"has a route that needs sign-in")

	s.apply(manifests + kit.HTTPRoute("late", "a.wide.example.test", kit.Rule("/", "site")))
	kit.Eventually(t, func() error { return kit.Differ("greeting", greetingOver(secure, "a.wide.example.test"), "") })
	kit.Equal(t, "its neighbour", greetingOver(secure, "b.wide.example.test"), "vault")
}

func TestTheSharedGatewayServesHTTPSAndPassesTLSThrough(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	main, vault := s.reserve(), kit.Listen(t, "127.0.0.1:0")
	kit.ServeRaw(kit.Issue("vault", "vault.example.test").Secure(vault), kit.Greeter("vault"))
	s.home = "https://" + homeHost + ":" + kit.Port(main)
	s.start(kit.GatewayClass+app(t, "site")+appAt("vault", vault.Addr().String())+
		kit.Issue("shop", "shop.example.test").Secret("gateway", "shop")+
		kit.SharedGateway(kit.Listener("http", "HTTP", "80"), kit.Listener("https", "HTTPS", "443"),
			kit.Listener("shop", "HTTPS", "443", "hostname: shop.example.test", terminating("shop")),
			kit.Listener("vault", "TLS", "443", "hostname: vault.example.test", passingThrough))+
		kit.HTTPRoute("shop", "shop.example.test", kit.Rule("/", "site"))+
		kit.HTTPRoute("open", homeHost, kit.Rule("/open", "site"), "auth: none")+
		kit.Route("TLSRoute", "vault", "gateway/gateway", "vault.example.test", "{"+kit.To("vault")+"}", "auth: none"),
		append(kit.Issue("main", homeHost).Flags(t.TempDir()), "--tls-listen", main, "--gateway-api")...)
	plain := func(host string) string { return "http://" + host + ":" + kit.Port(s.address) }

	kit.Equal(t, "user", s.browser().SignIn(s.on("shop.example.test"), "viewer").Seen().User(), "viewer")
	kit.Equal(t, "certificate", kit.Served(main, "shop.example.test"), "shop")
	kit.Equal(t, "greeting", greetingOver(main, "vault.example.test"), "vault")
	s.browser().Get(plain("shop.example.test")).Want(http.StatusPermanentRedirect)
	s.browser().Get(plain(homeHost) + "/open").Want(http.StatusOK)
	s.browser().Get(s.home + "/open").Want(http.StatusOK)
}
