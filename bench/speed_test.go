//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
	// perSecond, if set, is a steady rate in the place of saturation. The programs then have both cores.
	perSecond int
	// hasBothCores gives them both at saturation too, to share with the load.
	hasBothCores bool
	otherRoutes  int // beside the one that is asked for
	logsRequests bool
	h2loadFlags  []string // for the workloads over TLS
}

func newWorkload(b *testing.B, scheme, path string, sessions int) *workload {
	certificate, folder := kit.Issue("bench", host), b.TempDir()
	return &workload{
		b:           b,
		scheme:      scheme,
		path:        path,
		sessions:    sessions,
		backend:     startBackend(b),
		issuer:      startProvider(b),
		lastPort:    8000,
		h2loadFlags: []string{"-c", "16", "-m", "4", "-D", roundLength.String()},
		cert:        kit.WriteFile(folder, "tls.crt", certificate.PEM),
		key:         kit.WriteFile(folder, "tls.key", certificate.KeyPEM),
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
	if w.logsRequests {
		command = rig.After("exec >"+filepath.Join(w.b.TempDir(), "access.log"), command...)
	}
	if w.perSecond == 0 && !w.hasBothCores {
		command = onProxyCore(command...)
	}
	p := rig.Start(w.b, command...).AwaitPort("127.0.0.1:" + kit.Port(origin))
	return target{
		name:        name,
		url:         origin + w.path,
		status:      http.StatusOK,
		cookies:     w.cookies,
		perSecond:   w.perSecond,
		h2loadFlags: w.h2loadFlags,
		processes:   []*rig.Process{p},
	}
}

// gateway returns its proxy and its check.
func (w *workload) gateway() (proxy, check target) { return w.gatewayAt(binary) }

func (w *workload) gatewayAt(program string) (proxy, check target) {
	address, origin := w.next()
	checks, _ := w.next()
	w.admin, _ = w.next()
	routes := kit.WriteFile(w.b.TempDir(), "routes.yaml", w.manifests())
	flags := append(
		[]string{"--manifests", routes, "--auth-listen", checks, "--admin-listen", w.admin, "--listen", address},
		strings.Fields(w.ifTLS("--listen off --tls-cert $cert --tls-key $key --tls-listen "+address))...)
	flags = append(flags, strings.Fields(w.ifLogging("--access-log"))...)
	if w.otherRoutes > 0 {
		flags = append(flags, "--ingress-dialect", "nginx")
	}
	command := gatewayCommand(w.issuer, origin, append(flags, "--session-refresh", "1h")...)
	command[0] = program
	proxy = w.start("gateway, signed in", origin, command)
	proxy.processes[0].AwaitStatus("http://"+w.admin+"/readyz", http.StatusOK)
	w.cookies = signIn(w.b, kit.NewBrowser(w.b), origin+"/_oauth/start", w.sessions)
	proxy.cookies = w.cookies
	return proxy, w.asCheck(proxy, "gateway", "http://"+checks+"/", http.StatusOK)
}

func (w *workload) asCheck(t target, name, url string, status int) target {
	t.name, t.url, t.status = name, url, status
	t.headers = []string{
		"X-Forwarded-Method: GET",
		"X-Forwarded-Proto: " + w.scheme,
		"X-Forwarded-Host: " + host,
		"X-Forwarded-Uri: /small",
		"X-Forwarded-For: 192.0.2.1",
	}
	return t
}

func compareProxies(w *workload) {
	gateway, _ := w.gateway()
	oauth2Proxy, check := w.oauth2Proxy()
	targets := []target{
		gateway,
		w.nginx("nginx", nil),
		w.traefik("Traefik with fastProxy", nil, "--experimental.fastproxy"),
		w.traefik("Traefik", nil),
		w.caddy(),
		oauth2Proxy,
	}
	if w.path == "/small" && w.sessions == 1 {
		targets = append(targets, w.nginx("nginx and oauth2-proxy, signed in", &check), w.apache())
	}
	printComparison(w.b, targets)
}

func BenchmarkSmallReplies(b *testing.B) { compareProxies(newWorkload(b, "http", "/small", 1)) }
func BenchmarkLargeReplies(b *testing.B) { compareProxies(newWorkload(b, "http", "/large", 1)) }
func BenchmarkManyCookies(b *testing.B)  { compareProxies(newWorkload(b, "http", "/small", 10_000)) }

func BenchmarkModerateLoad(b *testing.B) {
	w := newWorkload(b, "http", "/small", 1)
	w.perSecond = 1000
	compareProxies(w)
}

// builds returns this build and the binaries in $AGAINST, or else this one twice, which shows the noise.
func builds() []string {
	return append([]string{binary}, strings.Fields(cmp.Or(os.Getenv("AGAINST"), binary))...)
}

// BenchmarkAgainst compares builds with one route, over HTTP/1.1.
func BenchmarkAgainst(b *testing.B) {
	b.Run("saturated", func(b *testing.B) { compareBuilds(newWorkload(b, "http", "/small", 1)) })
	b.Run("moderate", func(b *testing.B) {
		w := newWorkload(b, "http", "/small", 1)
		w.perSecond = 1000
		compareBuilds(w)
	})
}

func compareBuilds(w *workload) {
	var targets []target
	for _, program := range builds() {
		t, _ := w.gatewayAt(program)
		t.name = filepath.Base(program)
		targets = append(targets, t)
	}
	printComparison(w.b, targets)
}

// BenchmarkTCP carries both sizes of reply through a TCP route, beside the binaries in $AGAINST.
func BenchmarkTCP(b *testing.B) {
	for _, size := range []string{"small", "large"} {
		b.Run(size, func(b *testing.B) {
			w := newWorkload(b, "http", "/"+size, 1)
			w.cookies = []string{"none=none"}
			routes := kit.WriteFile(b.TempDir(), "routes.yaml",
				kit.Service("app", "listener: raw", "auth: none")+kit.Endpoints("app", w.backend))
			var targets []target
			for _, program := range append([]string{binary}, strings.Fields(os.Getenv("AGAINST"))...) {
				address, origin := w.next()
				targets = append(targets, w.start(filepath.Base(program), origin, []string{
					program, "serve", "--url", origin, "--manifests", routes,
					"--listen", "off", "--admin-listen", "off", "--listener", "raw=tcp://" + address,
				}))
			}
			printComparison(b, targets)
		})
	}
}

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
