//go:build bench

package bench

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func BenchmarkSessionStore(b *testing.B) {
	const sessions, origin = 10_000, "http://" + host
	c, backend, issuer := rig.NewCluster(b), startBackend(b), startProvider(b)
	c.Apply(kit.ReadFile(rig.Path("deploy/chart/crds/sessions.yaml")) +
		kit.Service("app", "prefix: /") + kit.Endpoints("app", backend))
	serve := func(flags ...string) *rig.Gateway {
		flags = append(flags, "--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--listen", "127.0.0.1:80")
		return rig.Serve(b, onProxyCore(gatewayCommand(issuer, origin, flags...)...)...)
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
	printComparison(b, []target{{name: "gateway", url: origin + "/small", status: http.StatusOK,
		cookies: cookies, processes: []*rig.Process{g.Process}}})
	g.Stop()

	g, began = serve("--session-refresh", "1s"), time.Now()
	browser := kit.NewBrowser(b)
	inParallel(b, sessions, func(i int) error {
		return browser.Get(origin+"/small", "Cookie: "+cookies[i]).Unless(http.StatusOK)
	})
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
	routes := kit.WriteFile(b.TempDir(), "routes.yaml",
		kit.Service("app", "prefix: /")+kit.Endpoints("app", backend.Addr().String()))
	command := gatewayCommand(startProvider(b), origin, "--manifests", routes, "--listen", "127.0.0.1:80")
	g := rig.Serve(b, onProxyCore(command...)...)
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
