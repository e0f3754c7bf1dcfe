package integration

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestNginxClientCertificates(t *testing.T) {
	t.Parallel()
	ca := kit.NewCA("clients", nil)
	good, revoked, stranger := ca.IssueClient("ann"), ca.IssueClient("bob"), kit.NewCA("other", nil).IssueClient("ann")
	deep := kit.NewCA("below", ca).IssueClient("ann")
	const trusts = "auth-tls-secret: default/ca"
	s, port := movedTLS(t, kit.Secret("ca", "ca.crt", ca.PEM, "ca.crl", ca.Revoke(revoked))+
		ing(t, "app", "a.test", "/", trusts, "ssl-redirect: false")+ing(t, "other/beside", "a.test", "/beside")+
		ing(t, "optional", "b.test", "/", trusts, "auth-tls-verify-client: optional", "auth-tls-verify-depth: 0",
			"auth-tls-pass-certificate-to-upstream: true")+
		ing(t, "any", "c.test", "/", trusts, "auth-tls-verify-client: optional_no_ca")+
		ing(t, "named", "d.test", "/", trusts, "auth-tls-match-cn: CN=(cat|dog)", "auth-tls-error-page: https://help.test/")+
		ing(t, "open", "e.test", "/", trusts, "auth-tls-verify-client: off")+
		ing(t, "bad", "f.test", "/", "auth-tls-secret: default/missing")+ing(t, "other/victim", "f.test", "/beside"))
	with := func(c *kit.Certificate, address string, headers ...string) kit.Reply {
		b := s.browser()
		b.TLS().InsecureSkipVerify = true
		b.TLS().Certificates = []tls.Certificate{c.Pair}
		return b.Get(s.url(address), headers...)
	}
	with(good, "a.test/", "Ssl-Client-Cert: forged", "Ssl-Client-Subject-Dn: forged").Passed("Ssl-Client-Verify: SUCCESS",
		"Ssl-Client-Subject-Dn: CN=ann,O=Test", "Ssl-Client-Issuer-Dn: CN=clients", "Ssl-Client-Cert:")
	with(good, "a.test/beside").Want(http.StatusOK)
	with(deep, "a.test/").Want(http.StatusOK)
	with(stranger, "a.test/").Want(http.StatusBadRequest, "unknown authority")
	with(revoked, "a.test/").Want(http.StatusBadRequest, "revoked")
	s.lands("a.test/ 400", "a.test/beside 400", "e.test/ open", "f.test/beside 503")
	s.browser().Get("http://a.test:" + port + "/").Want(http.StatusPermanentRedirect)
	misdirected := s.browser()
	misdirected.TLS().ServerName = homeHost
	misdirected.Get(s.url("a.test/")).Want(http.StatusMisdirectedRequest)

	s.get("b.test/", "Ssl-Client-Subject-Dn: forged").Passed("Ssl-Client-Verify: NONE", "Ssl-Client-Subject-Dn:")
	passed := with(good, "b.test/").Seen().Header.Get("Ssl-Client-Cert")
	kit.Equal(t, "the certificate", kit.Must(url.PathUnescape(passed)), good.PEM)
	with(stranger, "b.test/").Want(http.StatusBadRequest)
	with(deep, "b.test/").Want(http.StatusBadRequest, "too long")
	kit.Contains(t, with(stranger, "c.test/").Seen().Header.Get("Ssl-Client-Verify"), "FAILED:")
	with(ca.IssueClient("cat"), "d.test/").Want(http.StatusOK)
	with(good, "d.test/").Want(http.StatusForbidden)
	s.get("d.test/").Redirects(http.StatusFound, "https://help.test/")
}

// secureBackend answers with the server name and client certificate that it was shown.
func secureBackend(t *testing.T, c *kit.Certificate) string {
	listener := kit.Listen(t, "127.0.0.1:0")
	config := &tls.Config{Certificates: []tls.Certificate{c.Pair}, ClientAuth: tls.RequestClientCert}
	kit.Serve(t, tls.NewListener(listener, config), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "name=%s certificates=%d", r.TLS.ServerName, len(r.TLS.PeerCertificates))
	}))
	return listener.Addr().String()
}

func TestNginxBackendTLS(t *testing.T) {
	t.Parallel()
	address, client := secureBackend(t, kit.Issue("pod", "inner.test")), kit.CA().IssueClient("gateway")
	secure := func(name, host, path string, keys ...string) string {
		return appAt(name, address) + kit.NginxIngress(name, host, path, append(keys, "backend-protocol: HTTPS")...)
	}
	const secret, verify = "proxy-ssl-secret: default/tls", "proxy-ssl-verify: on"
	manifests := kit.Secret("tls", "ca.crt", kit.CA().PEM, "tls.crt", client.PEM, "tls.key", client.KeyPEM) +
		secure("usual", "a.test", "/", verify) + secure("wrong", "b.test", "/", secret, verify) +
		secure("right", "c.test", "/", secret, verify, "proxy-ssl-name: inner.test") + secure("beside", "c.test", "/beside") +
		secure("named", "d.test", "/", secret, "proxy-ssl-name: other.test", "proxy-ssl-server-name: on") +
		appAt("ours", address, "host: e.test", "auth: none", "backend-protocol: https", "backend-verify: false") +
		appAt("strict", address, "host: f.test", "auth: none", "backend-protocol: https")
	s := moved(t, manifests)
	s.get("a.test/").Want(http.StatusOK, "name= certificates=0")
	s.get("c.test/").Want(http.StatusOK, "name= certificates=1")
	s.get("c.test/beside").Want(http.StatusOK, "certificates=1")
	s.get("d.test/").Want(http.StatusOK, "name=other.test")
	s.lands("b.test/ 502", "e.test/ 200", "f.test/ 502")
	start(t, manifests, "--ingress-auth", "none").lands("a.test/ 502", "c.test/ 200")
}

func TestPassthroughGetsNoHostThatHasOurCookie(t *testing.T) {
	t.Parallel()
	const names = "sni: a.test, db.example.test, named.test, other.test"
	s := newStack(t)
	s.home = strings.Replace(s.home, "http:", "https:", 1)
	s.start(appAt("pod", secureBackend(t, kit.Issue("pod")), names, "auth: none")+
		app(t, "optional", "host: named.test", "auth: optional")+app(t, "inner", "host: other.test", "listener: inner"),
		append(kit.Issue("file", homeHost).Flags(t.TempDir()), "--listen", "off", "--tls-listen", s.address,
			"--listener", "inner=https://"+s.reserve(), "--cookie-domain", "example.test")...)
	kit.Equal(t, "the control", kit.Served(s.address, "a.test"), "pod")
	for _, host := range []string{"db.example.test", "named.test", "other.test"} {
		kit.Equal(t, host, kit.Served(s.address, host), "file")
	}
}

func TestPassthroughSharesThePortWithHTTPS(t *testing.T) {
	t.Parallel()
	address := secureBackend(t, kit.Issue("pod", "a.test"))
	passes := func(name, host string, keys ...string) string {
		return appAt(name, address) + kit.NginxIngress(name, host, "/", append(keys, "ssl-passthrough: true")...)
	}
	manifests := passes("app", "a.test") + appAt("ours", address, "sni: b.test", "auth: none") +
		passes("far", "c.test", "whitelist-source-range: 192.0.2.1") + passes("closed", "d.test", "gateway/auth: required") +
		appAt("home", address, "sni: "+homeHost, "auth: none") +
		passes("shared", "e.test") + app(t, "private", "host: e.test", "prefix: /private") +
		app(t, "a/older", "host: f.test", "auth: none") + appAt("z/thief", address, "sni: f.test", "auth: none") +
		passes("basic", "g.test", basicKeys...) + kit.Secret("users", "auth", annsLine) + ing(t, "web", "h.test", "/")
	s, _ := movedTLS(t, manifests, oneTeam)
	for host, want := range map[string]string{
		"a.test": "pod", "b.test": "pod", "d.test": "file", homeHost: "file", "e.test": "file", "f.test": "file",
		"g.test": "file", "h.test": "file", "": "file",
	} {
		kit.Equal(t, host, kit.Served(s.address, host), want)
	}
	s.lands("c.test/ 0", "h.test/ web", "f.test/ older")
	s.log.Await(t, "would skip sign-in", "is the host of --url", "has a route that needs sign-in",
		"is served by Service a/older",
		"would skip the Ingress's other guards")

	conn := tls.Client(kit.Dial(t, s.address), &tls.Config{ServerName: "a.test", RootCAs: kit.CA().Pool})
	kit.Must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"))
	kit.Contains(t, kit.Must(bufio.NewReader(conn).ReadString('\n')), "200 OK")
	s.apply(manifests + app(t, "late", "host: a.test", "prefix: /late"))
	_, err := io.ReadAll(conn)
	kit.Equal(t, "it is still open once its host needs sign-in", errors.Is(err, os.ErrDeadlineExceeded), false)
	kit.Equal(t, "a new connection", kit.Served(s.address, "a.test"), "file")
}
