//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const routeEdits = 500

// inParallel calls do with each number below n.
func inParallel(b *testing.B, n int, do func(i int) error) {
	var all errgroup.Group
	all.SetLimit(16)
	for i := range n {
		all.Go(func() error { return do(i) })
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkRoutes gives each size a namespace of one cluster, and a gateway that reads only that.
func BenchmarkRoutes(b *testing.B) {
	c, backend, issuer := rig.NewCluster(b), startBackend(b), startProvider(b)
	sizes := []int{10, 500, 5000}
	var targets []target
	var rows []string
	for i, size := range sizes {
		namespace, address := fmt.Sprint("routes-", size), fmt.Sprint("127.0.0.1:", 8000+i)
		origin := "http://" + host + ":" + kit.Port(address)
		c.Apply(rig.Namespace(namespace))
		inParallel(b, size, func(n int) error {
			object := fmt.Sprint(namespace, "/app-", n)
			c.Apply(kit.Service(object, fmt.Sprint("prefix: /app-", n), "allow-groups: staff") + kit.Endpoints(object, backend))
			return nil
		})
		began := time.Now()
		g := rig.Serve(b, onProxyCore(gatewayCommand(issuer, origin, "--kubeconfig", c.Kubeconfig, "--namespaces", namespace, "--listen", address)...)...)
		ready := time.Since(began)
		t := target{url: origin + "/app-1/small", status: http.StatusOK, processes: []*rig.Process{g.Process},
			cookies: signIn(b, kit.NewBrowser(b), origin+"/_oauth/start", 1)}
		delays := editDelays(b, c, namespace+"/app-0", origin, t.cookies[0])
		targets = append(targets, t)
		rows = append(rows, fmt.Sprintf("| %d | %.2f | %.1f | %.1f |", size, ready.Seconds(), milliseconds(percentile(delays, 50)), milliseconds(percentile(delays, 99))))
	}
	results := compare(b, targets)
	report("\n%s\n| Routes | Ready, s | Write to live, median ms | p99 ms | Relative CPU per request | Peak MB |\n|--:|--:|--:|--:|--:|--:|", b.Name())
	for i, r := range results {
		report("%s %.2f | %.0f |", rows[i], r.relativeCPU, peakMB(targets[i].processes...))
	}
}

// editDelays times edits from before the API call until a request takes the new route.
func editDelays(b *testing.B, c *rig.Cluster, service, origin, cookie string) (delays []time.Duration) {
	browser := kit.NewBrowser(b)
	for i := range routeEdits {
		prefix, began := fmt.Sprint("/edit-", i), time.Now()
		c.Annotate(service, kit.Annotations("prefix: "+prefix))
		for browser.Get(origin+prefix, "Cookie: "+cookie).Status != http.StatusOK {
			if time.Sleep(200 * time.Microsecond); time.Since(began) > kit.Patience {
				b.Fatalf("%s is not live", prefix)
			}
		}
		delays = append(delays, time.Since(began))
	}
	return delays
}

func BenchmarkSessionStore(b *testing.B) {
	const sessions, origin = 10_000, "http://" + host
	c, backend, issuer := rig.NewCluster(b), startBackend(b), startProvider(b)
	c.Apply(kit.ReadFile(rig.Path("deploy/chart/crds/sessions.yaml")) + kit.Service("app", "prefix: /") + kit.Endpoints("app", backend))
	serve := func(flags ...string) *rig.Gateway {
		return rig.Serve(b, onProxyCore(gatewayCommand(issuer, origin, append(flags, "--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--listen", "127.0.0.1:80")...)...)...)
	}
	perSecond := func(began time.Time) float64 { return sessions / time.Since(began).Seconds() }

	g, began := serve(), time.Now()
	cookies := signIn(b, kit.NewBrowser(b), origin+"/_oauth/start", sessions)
	report("\n%s\nsign-ins per second, at one write each: %.0f", b.Name(), perSecond(began))
	g.Stop()

	began = time.Now()
	g = serve("--session-refresh", "0")
	report("seconds until a new replica is ready: %.1f", time.Since(began).Seconds())
	g.AwaitMetric("gateway_sessions ", sessions)
	printComparison(b, []target{{name: "gateway", url: origin + "/small", status: http.StatusOK, cookies: cookies, processes: []*rig.Process{g.Process}}})
	g.Stop()

	g, began = serve("--session-refresh", "1s"), time.Now()
	browser := kit.NewBrowser(b)
	inParallel(b, sessions, func(i int) error { return browser.Get(origin+"/small", "Cookie: "+cookies[i]).Unless(http.StatusOK) })
	g.AwaitMetric(`gateway_session_refreshes_total{result="ok"}`, sessions)
	report("refreshes per second, at two writes each: %.0f; peak MB meanwhile: %.0f", perSecond(began), peakMB(g.Process))
}

func BenchmarkIdleWebSockets(b *testing.B) {
	const origin = "http://" + host
	// Each takes two descriptors, here and in the gateway.
	var descriptors syscall.Rlimit
	kit.Check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors))
	sockets := int(min(10_000, descriptors.Max/2-25))
	backend := kit.Listen(b, rig.PodIP()+":8080")
	kit.Serve(b, backend, kit.Echo("app"))
	routes := kit.WriteFile(b.TempDir(), "routes.yaml", kit.Service("app", "prefix: /")+kit.Endpoints("app", backend.Addr().String()))
	g := rig.Serve(b, onProxyCore(gatewayCommand(startProvider(b), origin, "--manifests", routes, "--listen", "127.0.0.1:80")...)...)
	browser := kit.NewBrowser(b)
	headers := append([]string{"Cookie: " + signIn(b, browser, origin+"/_oauth/start", 1)[0]}, browserHeaders...)
	before := peakMB(g.Process)
	inParallel(b, sockets, func(int) error {
		return kit.Ping(browser.Socket(strings.Replace(origin, "http", "ws", 1)+"/ws", headers...))
	})

	const idle = 10 * time.Second
	used := cpuTime(g.Process)
	time.Sleep(idle)
	report("\n%s\n%d sockets: peak %.0f MB, %.0f kB each, %.1f%% of a core", b.Name(), sockets, peakMB(g.Process),
		(peakMB(g.Process)-before)*1e3/float64(sockets), 100*(cpuTime(g.Process)-used).Seconds()/idle.Seconds())
}
