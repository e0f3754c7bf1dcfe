//go:build bench

package bench

import (
	"net/http"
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
