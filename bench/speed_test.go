//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/devidp"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A workload is what every program is set up for.
type workload struct {
	b               *testing.B
	scheme, path    string
	sessions        int
	backend, issuer string
	cert, key       string   // files
	cookies         []string // the gateway's, which programs with no sign-in are sent too
	admin           string   // the gateway's address
	lastPort        int
}

func newWorkload(b *testing.B, scheme, path string, sessions int) *workload {
	certificate, folder := kit.Issue("bench", host), b.TempDir()
	return &workload{
		b:        b,
		scheme:   scheme,
		path:     path,
		sessions: sessions,
		backend:  startBackend(b),
		issuer:   startProvider(b),
		lastPort: 8000,
		cert:     kit.WriteFile(folder, "tls.crt", certificate.PEM),
		key:      kit.WriteFile(folder, "tls.key", certificate.KeyPEM),
	}
}

func (w *workload) next() (address, origin string) {
	w.lastPort++
	return fmt.Sprint("127.0.0.1:", w.lastPort), fmt.Sprint(w.scheme, "://", host, ":", w.lastPort)
}

// ifTLS returns its text for the workload over TLS, and otherwise none.
func (w *workload) ifTLS(text string) string {
	if w.scheme != "https" {
		return ""
	}
	return strings.NewReplacer("$cert", w.cert, "$key", w.key).Replace(text)
}

func (w *workload) start(name, origin string, command []string) target {
	p := rig.Start(w.b, onProxyCore(command...)...).AwaitPort("127.0.0.1:" + kit.Port(origin))
	return target{
		name:      name,
		url:       origin + w.path,
		status:    http.StatusOK,
		cookies:   w.cookies,
		processes: []*rig.Process{p},
	}
}

// gateway returns its proxy and its check.
func (w *workload) gateway() (proxy, check target) {
	address, origin := w.next()
	checks, _ := w.next()
	w.admin, _ = w.next()
	routes := kit.WriteFile(w.b.TempDir(), "routes.yaml",
		kit.Service("app", "prefix: /", "allow-groups: staff")+kit.Endpoints("app", w.backend))
	flags := append(
		[]string{"--manifests", routes, "--auth-listen", checks, "--admin-listen", w.admin, "--listen", address},
		strings.Fields(w.ifTLS("--listen off --tls-cert $cert --tls-key $key --tls-listen "+address))...)
	proxy = w.start("gateway, signed in", origin, gatewayCommand(w.issuer, origin, flags...))
	w.cookies = signIn(w.b, kit.NewBrowser(w.b), origin+"/_oauth/start", w.sessions)
	proxy.cookies = w.cookies
	return proxy, asCheck(proxy, "gateway", "http://"+checks+"/", http.StatusOK)
}

func (w *workload) oauth2Proxy() (proxy, check target) {
	address, origin := w.next()
	proxy = w.start("oauth2-proxy, signed in", origin, strings.Fields(fmt.Sprintf(`oauth2-proxy --provider oidc
		--oidc-issuer-url %s --client-id %s --client-secret %s
		--code-challenge-method S256 --redirect-url %s/oauth2/callback
		--email-domain * --allowed-group staff
		--cookie-secret %s --cookie-secure=false --session-cookie-minimal
		--request-logging=false --auth-logging=false --set-xauthrequest
		--upstream http://%s --%s-address %s %s`,
		w.issuer, devidp.ClientID, devidp.ClientSecret, origin, rig.CookieSecret, w.backend, w.scheme, address,
		w.ifTLS("--http-address - --tls-cert-file $cert --tls-key-file $key"))))
	proxy.cookies = signIn(w.b, kit.NewBrowser(w.b), origin+"/oauth2/start", w.sessions)
	return proxy, asCheck(proxy, "oauth2-proxy", origin+"/oauth2/auth", http.StatusAccepted)
}

func asCheck(t target, name, url string, status int) target {
	t.name, t.url, t.status = name, url, status
	t.headers = []string{
		"X-Forwarded-Method: GET",
		"X-Forwarded-Proto: http",
		"X-Forwarded-Host: " + host,
		"X-Forwarded-Uri: /small",
		"X-Forwarded-For: 192.0.2.1",
	}
	return t
}

func (w *workload) nginx() target {
	address, origin := w.next()
	return w.start("nginx", origin, rig.Nginx(w.b, fmt.Sprintf(`
		upstream app { server %s; keepalive 256; keepalive_requests 100000000; }
		server {
			listen %s %s;
			location / {
				proxy_pass http://app; proxy_http_version 1.1;
				proxy_set_header Connection ""; proxy_set_header Host $http_host;
				proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
				proxy_buffers 16 64k; proxy_max_temp_file_size 0;
			}
		}`,
		w.backend, address, w.ifTLS("ssl http2; ssl_certificate $cert; ssl_certificate_key $key"))))
}

func (w *workload) caddy() target {
	_, origin := w.next()
	return w.start("Caddy", origin, rig.Caddy(w.b, fmt.Sprintf(`%s {
		bind 127.0.0.1
		%s
		reverse_proxy %s {
			transport http {
				keepalive_idle_conns_per_host 256
			}
		}
	}`, origin, w.ifTLS("tls $cert $key"), w.backend)))
}

// traefik asks check about each request, if that is not nil.
func (w *workload) traefik(name string, check *target, flags ...string) target {
	address, origin := w.next()
	var middlewares, chain string
	if check != nil {
		middlewares = fmt.Sprintf(
			"middlewares: {auth: {forwardAuth: {address: %q, authResponseHeaders: [X-Forwarded-User]}}},",
			check.url)
		chain = "auth"
	}
	t := w.start(name, origin, rig.Traefik(w.b, "traefik", fmt.Sprintf(`{%s http: {%s
 routers: {app: {rule: "PathPrefix(%s)", service: app, %s middlewares: [%s]}},
 services: {app: {loadBalancer: {servers: [{url: "http://%s"}]}}}}}`,
		w.ifTLS("tls: {certificates: [{certFile: $cert, keyFile: $key}]},"),
		middlewares, "`/`", w.ifTLS("tls: {},"), chain, w.backend),
		append(flags, "--entrypoints.web.address="+address, "--serverstransport.maxidleconnsperhost=256")...))
	if check != nil {
		t.cookies, t.processes = check.cookies, append(t.processes, check.processes...)
	}
	t.processes[0].Await(func() error {
		return kit.NewBrowser(w.b).Get(t.url, "Cookie: "+t.cookies[0]).Unless(http.StatusOK)
	})
	return t
}

func compareProxies(w *workload) {
	gateway, _ := w.gateway()
	targets := []target{
		gateway,
		w.nginx(),
		w.traefik("Traefik with fastProxy", nil, "--experimental.fastproxy"),
		w.traefik("Traefik", nil),
		w.caddy(),
	}
	if w.scheme == "http" { // it serves no HTTP/2
		oauth2Proxy, _ := w.oauth2Proxy()
		targets = append(targets, oauth2Proxy)
	}
	printComparison(w.b, targets)
}

func BenchmarkSmallReplies(b *testing.B) { compareProxies(newWorkload(b, "http", "/small", 1)) }
func BenchmarkHTTP2(b *testing.B)        { compareProxies(newWorkload(b, "https", "/small", 1)) }
func BenchmarkLargeReplies(b *testing.B) { compareProxies(newWorkload(b, "http", "/large", 1)) }
func BenchmarkManyCookies(b *testing.B)  { compareProxies(newWorkload(b, "http", "/small", 10_000)) }

func BenchmarkCheck(b *testing.B) {
	w := newWorkload(b, "http", "/small", 1)
	_, ours := w.gateway()
	_, theirs := w.oauth2Proxy()
	printComparison(b, []target{ours, theirs})
}

func BenchmarkCheckBehindTraefik(b *testing.B) {
	w := newWorkload(b, "http", "/small", 1)
	_, ours := w.gateway()
	_, theirs := w.oauth2Proxy()
	printComparison(b, []target{w.traefik("Traefik and gateway", &ours), w.traefik("Traefik and oauth2-proxy", &theirs)})
}
