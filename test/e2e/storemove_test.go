//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A storeMove has people who stay signed in, and others who have signed out, through each step of a move.
type storeMove struct {
	*replicas
	common []string
	// These are credentials.
	live, ended []string
}

func TestAMoveBetweenStoresSignsNobodyOut(t *testing.T) {
	c, p, v := sessionCluster(t), newProvider(t), rig.NewValkey(t)
	cluster, valkey := []string{"--kubeconfig", c.Kubeconfig}, []string{"--valkey-url", v.URL}
	tool := slices.Concat(cluster, valkey)
	m := &storeMove{common: append([]string{"--session-refresh", "300ms"}, tool...)}
	m.replicas = startReplicas(t, c, p, m.common...)
	watchRedemptions(t, p)
	p.SetAccount("bea", rig.Claims{})
	signedIn(t, "bea")
	succeed(t, tool, "users", "block", "bea")
	m.awaitPublished(`\"sessionStore\": \"kubernetes\"`)
	secret := append([]string{"--cookie-secret", rig.CookieSecret}, tool...)
	kit.Contains(t, operate(t, secret, "sessions", "move").Failure(), "first run every replica with --move-sessions-from")

	for _, way := range [][2]string{{"kubernetes", "valkey"}, {"valkey", "kubernetes"}} {
		m.roll("--session-store", way[1], "--move-sessions-from", way[0])
		m.awaitPublished(`\"movesSessionsFrom\": \"` + way[0])
		wrong := append([]string{"--cookie-secret", rig.CookieSecret[1:] + "x"}, tool...)
		kit.Contains(t, operate(t, wrong, "sessions", "move").Failure(), "does not open")
		m.during(func() { kit.Contains(t, succeed(t, secret, "sessions", "move"), "now remove --move-sessions-from") })
		kit.Contains(t, succeed(t, secret, "sessions", "move"), "moved 0 records")
		m.roll("--session-store", way[1])

		kit.NewBrowser(t).SignIn(home+"/", "bea").Want(http.StatusForbidden, "blocked")
		kit.Equal(t, "Valkey has records", v.Do("EXISTS", "gateway:terms") == any(int64(1)), way[1] == "valkey")
		kit.Equal(t, "the cluster has records", kit.Lacks(c.Get(sessionsPath), "sealed") == nil, way[1] == "kubernetes")
		if way[1] == "valkey" {
			checkToolsOnValkey(t, c, cluster, tool)
		}
	}
	// The new store's indexes have what has been moved twice.
	kit.Contains(t, succeed(t, tool, "users", "block", "admin"), "blocked admin")
	for _, credential := range m.live {
		kit.Eventually(t, func() error { return kit.Differ("it is admitted", isAdmitted(t, credential), false) })
	}
}

func checkToolsOnValkey(t *testing.T, c *rig.Cluster, cluster, tool []string) {
	kit.Eventually(t, func() error { return kit.Differ("settings", kit.Lacks(settingsOf(c), "movesS") != nil, true) })
	kit.Omits(t, settingsOf(c), "valkey://")
	kit.Contains(t, operate(t, cluster, "sessions", "revoke", "--all").Failure(), "keeps sessions in Valkey")
	kit.Contains(t, operate(t, cluster, "users", "list", "--session-store", "kubernetes").Failure(), "settings say valkey")
	kit.Contains(t, succeed(t, tool, "explain", home+"/admin", "--user", "admin", "--cookie-secret", rig.CookieSecret),
		"are those of the session")
}

func settingsOf(c *rig.Cluster) string { return c.Get("/api/v1/namespaces/default/configmaps") }

func (m *storeMove) awaitPublished(text string) {
	kit.Eventually(m.t, func() error { return kit.Lacks(settingsOf(m.cluster), text) })
}

func isAdmitted(t *testing.T, credential string) bool {
	return kit.NewBrowser(t).Via("80", addressB).Get(home+"/", credential).Unless(http.StatusOK) == nil
}

// roll replaces one replica and then the other, and has people use the two kinds side by side.
func (m *storeMove) roll(flags ...string) {
	flags = slices.Concat(m.common, flags)
	m.b.Stop()
	m.b = serve(m.t, m.p, append(slices.Clone(flags), "--listen", addressB)...)
	before := m.refreshes("ok")
	kit.Eventually(m.t, func() error {
		m.comeAndGo()
		m.check()
		return kit.Differ("enough refreshes", m.refreshes("ok") >= before+4 || m.t.Failed(), true)
	})
	m.a.Stop()
	m.a = serve(m.t, m.p, flags...)
	m.check()
}

// comeAndGo signs two people in at one replica, and one of them out at the other.
func (m *storeMove) comeAndGo() {
	stays, leaves := signedIn(m.t, "admin"), signedIn(m.t, "viewer")
	m.live = append(m.live, stays.Cookies(home), bearer(stays.MintToken(home)))
	cookie := leaves.Cookies(home)
	leaves.Via("80", addressB).Get(home + "/_oauth/logout")
	kit.Eventually(m.t, func() error { return kit.NewBrowser(m.t).Get(home+"/", cookie).Unless(http.StatusSeeOther) })
	m.ended = append(m.ended, cookie)
}

func (m *storeMove) check() { m.checkThese(m.live, m.ended) }

func (m *storeMove) checkThese(live, ended []string) {
	for _, at := range both(kit.NewBrowser(m.t)) {
		for _, credential := range live {
			at.Get(home+"/", credential).Want(http.StatusOK)
		}
		for _, credential := range ended {
			at.Get(home+"/", credential).Want(http.StatusSeeOther)
		}
		at.Client.CloseIdleConnections()
	}
}

// during has people come, go, refresh and hold a socket while a step runs.
func (m *storeMove) during(step func()) {
	var sockets []*websocket.Conn
	for _, at := range both(kit.NewBrowser(m.t)) {
		sockets = append(sockets, at.Socket(home+"/ws", m.live[0]))
	}
	done := make(chan struct{})
	var busy sync.WaitGroup
	repeat := func(work func()) {
		busy.Go(func() {
			for work(); !m.t.Failed(); work() {
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	live, ended := slices.Clone(m.live), slices.Clone(m.ended)
	repeat(func() { m.checkThese(live, ended) })
	repeat(m.comeAndGo)
	func() {
		defer busy.Wait()
		defer close(done)
		step()
	}()
	m.check()
	for _, socket := range sockets {
		kit.Equal(m.t, "a socket's fault", kit.Ping(socket), nil)
		_ = socket.CloseNow() // or it would hold up the next rollout
	}
}
