//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// underLoad runs a fault while GETs and POSTs go to the gateways that are ready,
// as a Service's would. None may fail.
func underLoad(t *testing.T, cookies string, ready func() []string, fault func(flowing func())) {
	client := kit.NewBrowser(t)
	client.Client.Jar = nil
	defer client.Client.CloseIdleConnections()
	var served atomic.Int64
	var workers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer workers.Wait()
	defer stop()
	for i := range 8 {
		workers.Go(func() {
			for pace, n := time.Tick(10*time.Millisecond), 0; ctx.Err() == nil && !t.Failed(); n++ {
				<-pace
				method, body, addresses := http.MethodGet, io.Reader(nil), ready()
				if i%2 == 0 {
					method, body = http.MethodPost, io.MultiReader(strings.NewReader("body")) // which the client cannot send again
				}
				client.Do(method, "http://"+addresses[n%len(addresses)]+"/steady", body, "Host: apps.example.com", cookies).
					Want(http.StatusOK, `"steady"`)
				served.Add(1)
			}
		})
	}
	flowing := func() {
		from := served.Load()
		kit.Eventually(t, func() error { return kit.Differ("requests flow", served.Load() > from+100 || t.Failed(), true) })
	}
	flowing()
	fault(flowing)
	flowing()
}

func TestNoRequestFailsThroughChangeAndFaults(t *testing.T) {
	c, p := rig.NewCluster(t).WithControllers(), newProvider(t)
	type pod struct {
		manifest string
		server   *http.Server
		requests atomic.Int64
	}
	newPod := func() *pod {
		made, ip := &pod{}, rig.PodIP()
		made.server = kit.Serve(t, kit.Listen(t, ip+":8080"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			made.requests.Add(1)
			kit.Echo("steady")(w, r)
		}))
		made.manifest = c.Pod("steady", ip)
		return made
	}
	pods := []*pod{newPod(), newPod(), newPod()}
	c.Apply(deployFile("chart/crds/sessions.yaml") +
		rig.Service("steady", "steady", "prefix: /steady") +
		app(t, "edited") + app(t, "doomed", "prefix: /doomed") + app(t, "fresh"))

	var mu sync.Mutex
	addresses := []string{"127.0.0.1:80", addressB}
	ready := func() []string { mu.Lock(); defer mu.Unlock(); return addresses }
	setReady := func(all ...string) { mu.Lock(); defer mu.Unlock(); addresses = all }
	start := func(address string) *rig.Gateway {
		// The delay must outlast any pause of this process between SIGTERM and setReady.
		return serve(t, p, "--kubeconfig", c.Kubeconfig, "--listen", address, "--session-store", "kubernetes",
			"--session-refresh", "2s", "--drain-delay", "10s")
	}
	gateways := []*rig.Gateway{start(addresses[0]), start(addresses[1])}
	b := signedIn(t, "admin")
	for _, at := range both(b) {
		at.Await(home+"/steady", http.StatusOK)
	}
	cookies := b.Cookies(home)

	t.Run("a rolling restart of the gateways", func(t *testing.T) {
		all := ready()
		underLoad(t, cookies, ready, func(flowing func()) {
			for i, g := range gateways {
				var stopping sync.WaitGroup
				stopping.Go(func() { kit.Equal(t, "exit status", g.Stop(), 0) })
				b.Await(g.Admin+"/readyz", http.StatusServiceUnavailable)
				setReady(all[1-i])
				stopping.Wait()
				gateways[i] = start(all[i])
				setReady(all...)
				flowing()
			}
		})
	})
	g := gateways[0]
	b.Client.CloseIdleConnections()
	goroutines, files := g.Metric("go_goroutines"), g.Metric("process_open_fds")

	t.Run("a rolling replacement of the backends", func(t *testing.T) {
		underLoad(t, cookies, ready, func(flowing func()) {
			for _, old := range pods {
				added := newPod()
				kit.Eventually(t, func() error { return kit.Differ("the new pod serves", added.requests.Load() > 10, true) })
				c.Call("DELETE", rig.Objects(old.manifest)[0].Path(), "").Want(http.StatusOK) // terminating, and still serving
				kit.Eventually(t, func() error {
					before := old.requests.Load()
					flowing()
					return kit.Differ("requests to a terminating pod", old.requests.Load(), before)
				})
				kit.Check(old.server.Shutdown(t.Context()))
				c.Delete(old.manifest)
			}
		})
	})

	t.Run("a thousand route edits", func(t *testing.T) {
		socket := kit.NewBrowser(t).Socket(home+"/steady/ws", cookies)
		underLoad(t, cookies, ready, func(func()) {
			for i := range 1000 {
				c.Annotate("edited", map[bool]string{
					true:  `{"gateway/prefix": null}`,
					false: fmt.Sprintf(`{"gateway/prefix": "/edit-%d"}`, i),
				}[i%5 == 0])
			}
			b.Await(home+"/edit-999", http.StatusOK)
		})
		kit.Equal(t, "a socket that was open throughout", kit.Ping(socket), nil)
	})

	t.Run("the API server killed and restarted", func(t *testing.T) {
		underLoad(t, cookies, ready, func(flowing func()) {
			c.Server.Kill()
			g.AwaitMetric(`gateway_watch_up`, 0)
			flowing()
			// Changes are made meanwhile through a server that the gateways do not know.
			c.Aside(func() {
				c.Delete(kit.Service("doomed"))
				c.Annotate("fresh", kit.Annotations("prefix: /fresh"))
			})
			b.Get(home + "/doomed").Want(http.StatusOK)
			c.StartServer()
			for _, at := range both(b) {
				at.Await(home+"/fresh", http.StatusOK)
				at.Await(home+"/doomed", http.StatusNotFound)
				at.Client.CloseIdleConnections()
			}
			g.AwaitMetric(`gateway_watch_up`, 2)
		})
	})

	t.Run("the provider down", func(t *testing.T) {
		underLoad(t, cookies, ready, func(func()) {
			p.Process.Kill()
			const failed = `gateway_session_refreshes_total{result="provider_unavailable"`
			g.Await(func() error {
				return kit.Differ("failed refreshes", g.Metric(failed)+gateways[1].Metric(failed) >= 2, true)
			})
		})
	})

	// Pooled connections to backends count as open until their Service goes.
	c.Delete(rig.Service("steady", "") + kit.Service("edited") + kit.Service("fresh"))
	b.Client.CloseIdleConnections()
	g.Await(func() error {
		if n, m := g.Metric("go_goroutines"), g.Metric("process_open_fds"); n > goroutines+2 || m > files {
			return fmt.Errorf("%v goroutines and %v files, from %v and %v", n, m, goroutines, files)
		}
		return nil
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestAnUploadLargerThanTheProcessPassesThrough(t *testing.T) {
	const size = 3 << 30
	manifests := app(t, "site", "prefix: /", "auth: none", "timeout: 5s")
	g := serve(t, nil, "--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests))
	kit.Equal(t, "bytes", kit.NewBrowser(t).Do("PUT", home+"/", io.LimitReader(zeros{}, size)).Seen().BodyBytes, size)
	// Not a measure of memory, only that the body was never held.
	status := kit.ReadFile(fmt.Sprintf("/proc/%d/status", g.Process.Process.Pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)[1]
	kit.Equal(t, "a peak of "+peak+" kB is under a gigabyte", len(peak) <= 6, true)
}
