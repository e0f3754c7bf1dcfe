//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// crowdOf signs in that many browsers.
func crowdOf(t *testing.T, count int) (crowd []*kit.Browser) {
	for range count {
		crowd = append(crowd, signedIn(t, "viewer"))
	}
	return crowd
}

// allPass sends one request of each browser at once, to alternate replicas.
func allPass(crowd [][]*kit.Browser, round int) {
	var requests sync.WaitGroup
	for i, at := range crowd {
		requests.Go(func() { at[(i+round)%2].Get(home + "/").Want(http.StatusOK) })
	}
	requests.Wait()
}

// countRedemptions returns how often the provider has been sent a refresh token that it had seen before.
func countRedemptions(p *rig.Provider) (repeats *atomic.Int64) {
	repeats = new(atomic.Int64)
	var seen sync.Map
	intercept(p, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body := kit.Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if _, again := seen.LoadOrStore(string(body), true); again {
			repeats.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	return repeats
}

func TestTheSessionStoreSurvivesItsBadDays(t *testing.T) {
	c, p := sessionCluster(t), newProvider(t)
	onBoth := func(t *testing.T, count int) (crowd [][]*kit.Browser) {
		for _, b := range crowdOf(t, count) {
			crowd = append(crowd, both(b))
		}
		return crowd
	}

	t.Run("25 seconds of 429 sign nobody out", func(t *testing.T) {
		var until atomic.Int64
		isThrottled := func() bool { return time.Now().UnixNano() < until.Load() }
		kubeconfig := c.Behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isThrottled() && r.URL.Path != "/livez" {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			next.ServeHTTP(w, r)
		})
		r := startReplicas(t, c, p, "--kubeconfig", kubeconfig, "--session-refresh", "1s")
		crowd := onBoth(t, 30)
		repeats := countRedemptions(p)
		count := *p.Intercept.Load()
		intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			until.CompareAndSwap(0, time.Now().Add(25*time.Second).UnixNano()) // with tokens under way
			count(w, request, next)
		})
		round := 0
		for ; (until.Load() == 0 || isThrottled()) && !t.Failed(); round++ {
			allPass(crowd, round)
			time.Sleep(200 * time.Millisecond) // the pace of the crowd
		}
		before := r.refreshes("ok")
		kit.Eventually(t, func() error {
			round++
			allPass(crowd, round)
			return kit.Differ("enough refreshes since", r.refreshes("ok") >= before+3*float64(len(crowd)), true)
		})
		kit.Equal(t, "tokens that were sent twice", repeats.Load(), 0)
		kit.Equal(t, "sessions that ended", r.refreshes("ended"), 0)
	})

	t.Run("a crowd that falls due at once queues", func(t *testing.T) {
		var writing, most atomic.Int64
		var server sync.Mutex
		kubeconfig := c.Behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/sessions/") {
				defer writing.Add(-1)
				waiting := writing.Add(1)
				server.Lock()
				defer server.Unlock()
				most.Store(max(most.Load(), waiting))
				time.Sleep(15 * time.Millisecond) // a starved server
			}
			next.ServeHTTP(w, r)
		})
		r := startReplicas(t, c, p, "--kubeconfig", kubeconfig)
		crowd := onBoth(t, 120)
		r.restart("--session-refresh", "1ms")
		allPass(crowd, 0)
		kit.Eventually(t, func() error {
			return kit.Differ(fmt.Sprint("all of ", len(crowd), " refreshed"), r.refreshes("ok") >= float64(len(crowd)), true)
		})
		kit.Equal(t, "failures", r.refreshes("store_unavailable")+r.refreshes("ended"), 0)
		kit.Between(t, "writes at once", most.Load(), 2, 40)
	})

	t.Run("a restore from a backup is noticed", func(t *testing.T) {
		r := startReplicas(t, c, p, "--session-refresh", "1s")
		idle, refreshed, signedOut := signedIn(t, "viewer"), signedIn(t, "admin"), signedIn(t, "viewer")
		copied := signedOut.Cookies(home)
		restore := c.BackUp()
		keepUsing(t, refreshed, func() bool { return r.refreshes("ok") >= 2 })
		signedOut.Get(home + "/_oauth/logout")
		c.Apply(app(t, "lost", "prefix: /lost"))
		for i := range 300 { // so that the restored revision stays behind
			c.Annotate("lost", fmt.Sprintf(`{"count": "%d"}`, i))
		}
		refreshed.Await(home+"/lost", http.StatusOK, `"lost"`)

		restore()
		c.Apply(app(t, "new", "prefix: /new"))
		for _, at := range both(idle) {
			at.Await(home+"/new", http.StatusOK, `"new"`)
			at.Await(home+"/lost", http.StatusOK, `"site"`)
		}
		awaitSignedOut(refreshed) // its stored token is spent
		kit.Equal(t, "after a new sign-in", refreshed.Follow(signInAgain(refreshed, "admin")).Seen().User(), "admin")
		kit.Eventually(t, func() error {
			return kit.Differ("sessions of viewer", strings.Count(c.Get(sessionsPath), `"user":"viewer"`), 1)
		})
		kit.NewBrowser(t).Get(home+"/", copied).Want(http.StatusSeeOther)
		rig.Run(t, binary, "sessions", "revoke", "--kubeconfig", c.Kubeconfig, "--user", "viewer")
		awaitSignedOut(idle)
	})
}

// signInAgain goes through the provider, which may or may not remember the browser.
func signInAgain(b *kit.Browser, user string) kit.Reply {
	reply := b.Visit(home + "/")
	if strings.Contains(reply.Body, "<form") {
		return b.Submit(reply, "login", user)
	}
	return reply
}
