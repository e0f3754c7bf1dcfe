//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// proxies are the programs that overload is tried on.
var proxies = []string{"gateway", "Traefik", "nginx"}

const frontAddress = "127.0.0.1:8443"

// A front is a program that sends /app to some pods and /other to another, with its defaults but
// for a timeout. It refuses /private, the gateway for want of sign-in and the others as best they can.
type front struct {
	*rig.Process
	cookie string // of someone signed in; empty but for the gateway
}

func startFront(b *testing.B, program string, timeout time.Duration, pods ...string) front {
	other, certificate, folder := kit.NewPod(b, rig.PodIP()+":8080").Address, kit.Issue("bench", host), b.TempDir()
	cert, key := kit.WriteFile(folder, "tls.crt", certificate.PEM), kit.WriteFile(folder, "tls.key", certificate.KeyPEM)
	origin := "https://" + host + ":8443"
	var command []string
	switch program {
	case "gateway":
		routes := kit.Service("app", "prefix: /app", "auth: none", "timeout: "+timeout.String()) +
			kit.Endpoints("app", pods...) + kit.Service("other", "prefix: /other") + kit.Endpoints("other", other)
		command = gatewayCommand(startProvider(b), origin, "--manifests", kit.WriteFile(folder, "routes.yaml", routes),
			"--listen", "off", "--tls-listen", frontAddress, "--tls-cert", cert, "--tls-key", key)
	case "Traefik":
		command = rig.Traefik(b, "traefik", fmt.Sprintf(`{tls: {certificates: [{certFile: %s, keyFile: %s}]}, http: {
 middlewares: {refuse: {basicAuth: {users: ["a:{SHA}a"]}}},
 routers: {app: {rule: 'PathPrefix("/app")', service: app, tls: {}},
  other: {rule: 'PathPrefix("/other")', service: other, tls: {}},
  private: {rule: 'PathPrefix("/private")', service: other, middlewares: [refuse], tls: {}}},
 services: {app: {loadBalancer: {servers: [{url: "http://%s"}]}},
  other: {loadBalancer: {servers: [{url: "http://%s"}]}}}}}`,
			cert, key, strings.Join(pods, `"}, {url: "http://`), other),
			"--entrypoints.web.address="+frontAddress,
			"--serverstransport.forwardingtimeouts.responseheadertimeout="+timeout.String(),
			"--serverstransport.forwardingtimeouts.dialtimeout=5s")
	case "nginx":
		command = rig.Nginx(b, fmt.Sprintf(`upstream app { server %s; keepalive 64; }
			server {
				listen %s ssl http2; ssl_certificate %s; ssl_certificate_key %s;
				proxy_http_version 1.1; proxy_set_header Connection "";
				proxy_read_timeout %.0fs; proxy_connect_timeout 5s;
				location /app { proxy_pass http://app; }
				location /other { proxy_pass http://%s; }
				location /private { return 401; }
			}`, strings.Join(pods, "; server "), frontAddress, cert, key, timeout.Seconds(), other))
	}
	f := front{Process: rig.Start(b, onProxyCore(append([]string{"prlimit", "--nofile=4096"}, command...)...)...)}
	f.AwaitStatus(origin+"/app", http.StatusOK)
	if program == "gateway" {
		f.cookie = signIn(b, kit.NewBrowser(b), origin+"/_oauth/start", 1)[0]
	}
	return f
}

// ask returns whether a GET got a 200, and how long that took.
func (f front) ask(browser *kit.Browser, path string) (bool, time.Duration) {
	began := time.Now()
	reply := browser.Get("https://"+host+":8443"+path, "Cookie: "+f.cookie)
	return reply.Status == http.StatusOK, time.Since(began)
}

// printCases prints a table with a row for each case and a column for each program.
func printCases[C ~string](b *testing.B, cases []C, measure func(b *testing.B, c C, program string) string) {
	table := "| | " + strings.Join(proxies, " | ") + " |\n|---|--:|--:|--:|\n"
	for _, c := range cases {
		table += "| " + string(c) + " |"
		for _, program := range proxies {
			b.Run(program, func(b *testing.B) { table += " " + measure(b, c, program) + " |" })
		}
		table += "\n"
	}
	report("\n%s\n%s", b.Name(), table)
}

// BenchmarkBadPod gives the failures among 600 GETs, and their 90th percentile, with one pod of three bad.
func BenchmarkBadPod(b *testing.B) {
	conditions := []kit.Condition{kit.Well, kit.Hung, kit.Sick, kit.Slow, kit.Blackholed}
	printCases(b, conditions, func(b *testing.B, condition kit.Condition, program string) string {
		bad := kit.NewPod(b, rig.PodIP()+":8080")
		f := startFront(b, program, 2*time.Second,
			bad.Address, kit.NewPod(b, rig.PodIP()+":8080").Address, kit.NewPod(b, rig.PodIP()+":8080").Address)
		browser := kit.NewBrowser(b)
		var failures atomic.Int64
		times := make([]time.Duration, 600)
		load := func(i int) error {
			var ok bool
			ok, times[i] = f.ask(browser, "/app")
			if !ok {
				failures.Add(1)
			}
			return nil
		}
		inParallel(b, len(times), load)
		bad.Become(condition)
		inParallel(b, len(times), load)
		return fmt.Sprintf("%d, %.0f ms", failures.Load(), milliseconds(percentile(times, 90)))
	})
}

// BenchmarkFloods gives the peak memory under each flood, and how many of 50 requests
// for another route fail meanwhile, each on a new connection.
func BenchmarkFloods(b *testing.B) {
	names := []string{"5,000 streams to a hung pod", "10,000 unread refusals, with 58 kB of cookies",
		"500 unfinished headers of 9,000 lines", "5,000 idle connections"}
	floods := map[string]func(kit.Flood){
		names[0]: func(f kit.Flood) { f.Streams(20, http.MethodGet, "/app", 0) },
		names[1]: func(f kit.Flood) { f.Streams(40, http.MethodPost, "/private", 58) },
		names[2]: func(f kit.Flood) { f.UnfinishedHeaders(500, 9000) },
		names[3]: func(f kit.Flood) { f.Idle(5000, "/private") },
	}
	printCases(b, names, func(b *testing.B, name, program string) string {
		pod := kit.NewPod(b, rig.PodIP()+":8080")
		f := startFront(b, program, time.Minute, pod.Address)
		pod.Become(kit.Hung)
		var flooding sync.WaitGroup
		flooding.Go(func() { floods[name](kit.Flood{T: b, Address: frontAddress, Host: host, TLS: true}) })
		var failures atomic.Int64
		var asking sync.WaitGroup
		for range 50 {
			time.Sleep(200 * time.Millisecond)
			asking.Go(func() {
				browser := kit.NewBrowser(b)
				browser.Client.Timeout = 5 * time.Second
				if ok, _ := f.ask(browser, "/other"); !ok {
					failures.Add(1)
				}
			})
		}
		asking.Wait()
		peak := peakMB(f.Process)
		f.Kill()
		flooding.Wait()
		return fmt.Sprintf("%.0f MB, %d", peak, failures.Load())
	})
}
