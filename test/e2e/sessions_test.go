//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const (
	sessionsPath = "/apis/gateway.internal/v1/namespaces/default/sessions"
	onlySessions = sessionsPath + "?labelSelector=!gateway.internal/person"
	onlyPeople   = sessionsPath + "?labelSelector=gateway.internal/person"
	addressB     = "127.0.0.2:80"
)

// replicas are two gateways on the kubernetes store. A is on home's address.
type replicas struct {
	t       *testing.T
	cluster *rig.Cluster
	p       *rig.Provider
	a, b    *rig.Gateway
	flags   []string
}

func sessionCluster(t *testing.T) *rig.Cluster {
	c := rig.NewCluster(t)
	c.Apply(deployFile("chart/crds/sessions.yaml") +
		app(t, "site", "prefix: /") +
		app(t, "admin", "prefix: /admin", "allow-groups: ops") +
		app(t, "wiki", "subdomain: wiki"))
	return c
}

func startReplicas(t *testing.T, c *rig.Cluster, p *rig.Provider, flags ...string) *replicas {
	for _, name := range []string{"admin", "viewer"} {
		p.SetAccount(name, rig.Claims{"groups": map[string][]string{"admin": {"ops", "staff"}, "viewer": {"staff"}}[name]})
	}
	p.Intercept.Store(nil)
	c.Call("DELETE", sessionsPath, "")
	flags = append([]string{"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes"}, flags...)
	r := &replicas{t: t, cluster: c, p: p, flags: flags}
	r.start()
	return r
}

func (r *replicas) start() {
	r.a, r.b = serve(r.t, r.p, r.flags...), serve(r.t, r.p, append(r.flags, "--listen", addressB)...)
}

// restart keeps any further flags for later starts too.
func (r *replicas) restart(flags ...string) {
	r.a.Stop()
	r.b.Stop()
	r.flags = slices.Concat(r.flags, flags)
	r.start()
}

// signInBriefly is for a --session-lifetime of a few seconds. It tries until a sign-in and then the check are quicker.
func signInBriefly(t *testing.T, check func() error) (b *kit.Browser) {
	kit.Eventually(t, func() error {
		b = kit.NewBrowser(t)
		return cmp.Or(b.SignIn(home+"/", "admin").Unless(http.StatusOK, `"Backend"`), check())
	})
	return b
}

func both(b *kit.Browser) []*kit.Browser { return []*kit.Browser{b, b.Via("80", addressB)} }

func awaitSignedOut(b *kit.Browser) {
	for _, at := range both(b) {
		at.Await(home+"/", http.StatusSeeOther)
	}
}

func wantSignedIn(b *kit.Browser) {
	for _, at := range both(b) {
		at.Get(home + "/").Want(http.StatusOK)
	}
}

// keepUsing sends requests, which must all pass, until the condition holds.
func keepUsing(t *testing.T, b *kit.Browser, until func() bool) {
	t.Helper()
	kit.Eventually(t, func() error {
		wantSignedIn(b)
		return kit.Differ("done", until() || t.Failed(), true)
	})
}

func (r *replicas) refreshes(result string) float64 {
	series := `gateway_session_refreshes_total{result="` + result
	return r.a.Metric(series) + r.b.Metric(series)
}

func intercept(p *rig.Provider, f func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	p.Intercept.Store(&f)
}

func TestRefreshAcrossReplicas(t *testing.T) {
	c, p := sessionCluster(t), newProvider(t)

	t.Run("a token is redeemed once, however many race", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "1s")
		b := signedIn(t, "admin")
		var mu sync.Mutex
		redeemed := map[string]int{}
		intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			body := kit.Must(io.ReadAll(request.Body))
			request.Body = io.NopCloser(bytes.NewReader(body))
			mu.Lock()
			redeemed[string(body)]++
			mu.Unlock()
			next.ServeHTTP(w, request)
		})
		at := both(b)
		kit.Eventually(t, func() error {
			var racing sync.WaitGroup
			for i := range 20 {
				racing.Go(func() { at[i%2].Get(home + "/").Want(http.StatusOK) })
			}
			racing.Wait()
			return kit.Differ("enough refreshes", r.refreshes("ok") >= 4, true)
		})
		wantSignedIn(b)
		mu.Lock()
		defer mu.Unlock()
		for _, times := range redeemed {
			kit.Equal(t, "redemptions of one token", times, 1)
		}
	})

	t.Run("new groups and a removed account take effect", func(t *testing.T) {
		startReplicas(t, c, p, "--session-refresh", "200ms")
		b := signedIn(t, "admin")
		socket := b.Via("80", addressB).Socket(home + "/admin/ws")
		p.SetAccount("admin", rig.Claims{"groups": []string{"staff"}})
		kit.AwaitClose(t, socket)
		b.Await(home+"/admin", http.StatusForbidden)
		wantSignedIn(b)
		p.SetAccount("admin", nil)
		awaitSignedOut(b)
		kit.Omits(t, c.Get(sessionsPath), `"user":"admin"`)
	})

	t.Run("a failing provider is outlasted, within the grace", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "200ms", "--session-grace", "5s")
		b, before := signedIn(t, "admin"), p.Refreshes.Load()
		unavailable := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		intercept(p, unavailable)
		keepUsing(t, b, func() bool { return r.refreshes("provider_unavailable") >= 2 })
		kit.Equal(t, "attempts back off", p.Refreshes.Load()-before <= 4, true)
		p.Intercept.Store(nil)
		keepUsing(t, b, func() bool { return r.refreshes("ok") >= 2 })
		intercept(p, unavailable)
		awaitSignedOut(b)
	})

	t.Run("a silent provider holds up requests only briefly", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "200ms")
		b, asked, answer := signedIn(t, "admin"), make(chan struct{}, 1), make(chan struct{})
		intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			p.Intercept.Store(nil)
			asked <- struct{}{}
			<-answer
			next.ServeHTTP(w, request)
		})
		keepUsing(t, b, func() bool { return len(asked) > 0 })
		wantSignedIn(b)
		kit.Equal(t, "refreshes that have ended", r.refreshes("provider_unavailable"), 0)
		close(answer)
		keepUsing(t, b, func() bool { return r.refreshes("ok") >= 3 })
	})

	t.Run("a refresh with no ID token keeps the identity", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "200ms")
		intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, request)
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprint(w, strings.Replace(whole.Body.String(), `"id_token"`, `"unused"`, 1))
		})
		b := signedIn(t, "admin")
		keepUsing(t, b, func() bool { return r.refreshes("ok") >= 3 })
		kit.Equal(t, "groups", b.Get(home+"/admin").Seen().Header.Get("X-Forwarded-Groups"), "ops,staff")
	})

	t.Run("a replica that is killed in a refresh wedges nothing", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "200ms")
		unspent, spent, held := signedIn(t, "admin"), signedIn(t, "viewer"), make(chan struct{}, 2)
		for i, b := range []*kit.Browser{unspent, spent} {
			intercept(p, func(_ http.ResponseWriter, request *http.Request, next http.Handler) {
				if b == spent {
					next.ServeHTTP(httptest.NewRecorder(), request)
				}
				held <- struct{}{}
				<-request.Context().Done()
			})
			kit.Eventually(t, func() error { b.Get(home + "/"); return kit.Differ("refreshes held", len(held), i+1) })
		}
		r.a.Kill()
		p.Intercept.Store(nil)
		kit.Eventually(t, func() error {
			unspent.Via("80", addressB).Get(home + "/").Want(http.StatusOK)
			return kit.Differ("refreshed by the other", r.b.Metric(`gateway_session_refreshes_total{result="ok"`) > 0, true)
		})
		spent = spent.Via("80", addressB)
		spent.Await(home+"/", http.StatusSeeOther)
		kit.Equal(t, "after a new sign-in", spent.Visit(home+"/").Seen().User(), "viewer")
	})

	t.Run("through Traefik 2, which drops cookies from a check", func(t *testing.T) {
		c.Apply(kit.Service("app"))
		kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("app"))
		p.Intercept.Store(nil)
		g := serve(t, p, "--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--session-refresh", "200ms",
			"--listen", "off", "--auth-listen", "127.0.0.1:4181")
		rig.Start(t, rig.Traefik(t, "traefik2", deployFile("forward-auth/traefik-file.yaml"))...).
			AwaitStatus(home+"/", http.StatusSeeOther)
		b := signedIn(t, "admin")
		p.SetAccount("admin", rig.Claims{"groups": []string{"renamed"}})
		g.Await(func() error {
			b.Get(home + "/").Want(http.StatusOK)
			return kit.Differ("enough refreshes", g.Metric(`gateway_session_refreshes_total{result="ok"`) >= 3, true)
		})
		b.Get(home+"/").Want(http.StatusOK, "renamed")
	})

	t.Run("an unreachable store is outlasted", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "200ms")
		b := signedIn(t, "admin")
		wantSignedIn(b)
		// The worst moment: between a redemption and the write of its outcome.
		intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			p.Intercept.Store(nil)
			c.Server.Kill()
			next.ServeHTTP(w, request)
		})
		keepUsing(t, b, func() bool { return r.b.Metric(`gateway_watch_up{cluster="",source="sessions"`) == 0 })
		wantSignedIn(b)
		b.Get(home+"/_oauth/logout").Want(http.StatusServiceUnavailable, "could not be signed out")
		c.StartServer()
		before := r.refreshes("ok")
		keepUsing(t, b, func() bool { return r.refreshes("ok") >= before+3 })
	})
}
