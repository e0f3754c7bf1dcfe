//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/session/valkeystore"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestValkey(t *testing.T) {
	p := newProvider(t)
	start := func(t *testing.T, flags ...string) (*rig.Valkey, *replicas) {
		v := rig.NewValkey(t)
		return v, storeContract{valkeyStore(v), p}.start(t, flags...)
	}

	t.Run("records are sealed, and are read once", func(t *testing.T) {
		v, r := start(t)
		b := signedIn(t, "admin")
		r.restart()
		wantSignedIn(b)
		reads := v.Calls("hmget")
		for range 20 {
			wantSignedIn(b)
		}
		kit.Equal(t, "further reads", v.Calls("hmget")-reads, 0)
		kit.Omits(t, rig.Run(t, "valkey-cli", "-h", v.IP, "XRANGE", "gateway:changes", "-", "+"), "staff", "example.test")
	})

	t.Run("records leave nothing behind", func(t *testing.T) {
		v, r := start(t, "--session-lifetime", "3s")
		sessions := func() int64 { return v.Do("ZCARD", "gateway:sessions").(int64) }
		signInBriefly(t, func() error { return kit.Differ("a session is stored", sessions() > 0, true) })
		kit.Eventually(t, func() error { return kit.Differ("sessions", sessions(), 0) })
		r.a.AwaitMetric("gateway_sessions ", 0)
		kit.Equal(t, "the terms that are left, of a person and of everyone", v.Do("HLEN", "gateway:terms"), any(int64(2)))
		kit.Equal(t, "activity", v.Do("EXISTS", "gateway:activity"), any(int64(0)))
	})

	t.Run("the last notification is lost, with no outage", func(t *testing.T) {
		v, _ := start(t)
		b := signedIn(t, "admin")
		socket := b.Socket(home + "/ws")
		v.Do("EVAL", `redis.call('DEL', 'gateway:record:' .. redis.call('ZRANGE', 'gateway:sessions', 0, 0)[1])
			redis.call('INCR', 'gateway:sequence')`, 0)
		lost := time.Now()
		kit.AwaitClose(t, socket)
		kit.Between(t, "the time until the socket closed", time.Since(lost), 0, time.Second)
		awaitSignedOut(b)
	})

	t.Run("a server that has lost its data signs everyone out", func(t *testing.T) {
		v, _ := start(t)
		b := signedIn(t, "admin")
		wantSignedIn(b)
		v.Do("FLUSHALL")
		awaitSignedOut(b)
		b = signedIn(t, "admin")
		wantSignedIn(b)
		v.Kill()
		v.StartServer()
		awaitSignedOut(b)
		wantSignedIn(signedIn(t, "admin"))
	})

	t.Run("a server that goes back to an older state revives no session", func(t *testing.T) {
		v, r := start(t)
		ended, kept := signedIn(t, "admin"), signedIn(t, "viewer")
		cookie := ended.Cookies(home)
		v.Do("SAVE")
		ended.Get(home + "/_oauth/logout")
		v.Kill()
		v.StartServer()
		r.a.Log.Await(t, "can be read again")
		r.a.AwaitMetric("gateway_sessions ", 1)
		r.restart()
		kit.NewBrowser(t).Get(home+"/", cookie).Want(http.StatusSeeOther)
		wantSignedIn(kept)
	})

	t.Run("a full server still takes a sign-out", func(t *testing.T) {
		v, _ := start(t)
		b := signedIn(t, "admin")
		cookie := b.Cookies(home)
		v.Do("CONFIG", "SET", "maxmemory", 1)
		kit.NewBrowser(t).SignIn(home+"/", "viewer").Want(http.StatusServiceUnavailable)
		b.Get(home + "/_oauth/logout")
		kit.Equal(t, "sessions", v.Do("ZCARD", "gateway:sessions"), any(int64(0)))
		kit.NewBrowser(t).Get(home+"/", cookie).Want(http.StatusSeeOther)
	})

	t.Run("the index finds the sessions that may be idle", func(t *testing.T) {
		v, _ := start(t)
		before := time.Now().Add(-time.Second)
		signedIn(t, "admin").MintToken(home)
		records := valkeystore.NewRecords(valkeystore.Server{Address: v.IP + ":6379", Password: func() string { return "" }})
		defer records.Close()
		kit.Equal(t, "idle before the sign-in", len(kit.Must(records.MayBeIdle(t.Context(), before))), 0)
		kit.Equal(t, "idle since", len(kit.Must(records.MayBeIdle(t.Context(), time.Now()))), 1)
	})

	t.Run("TLS and a password", func(t *testing.T) { testValkeyTLS(t, p) })

	t.Run("cluster mode is refused", func(t *testing.T) {
		flags := valkeyStore(rig.NewValkey(t, "--cluster-enabled", "yes")).flags
		kit.Contains(t, operate(t, flags, "sessions", "list").Failure(), "cluster mode, which is not supported")
	})
}

func testValkeyTLS(t *testing.T, p *rig.Provider) {
	const password = "open-sesame"
	folder, certificate := t.TempDir(), kit.Issue("valkey", "localhost")
	rig.NewValkey(t, "--bind", "127.0.0.1", "--port", "0", "--tls-port", "6380", "--tls-auth-clients", "no",
		"--tls-cert-file", kit.WriteFile(folder, "tls.crt", certificate.PEM),
		"--tls-key-file", kit.WriteFile(folder, "tls.key", certificate.KeyPEM),
		"--user", "default", "off", "--user", "gateway", "on", ">"+password, "~gateway:*", "+@all", "-@dangerous")
	trust := []string{"--session-store", "valkey", "--valkey-ca-file", kit.WriteFile(folder, "ca.crt", kit.CA().PEM)}
	at := func(url string, more ...string) []string {
		return slices.Concat(trust, []string{"--valkey-url", url}, more)
	}
	file := kit.WriteFile(folder, "password", "\ufeff"+password+"\r\n")
	g := serve(t, p, append(siteFlags(t), at("valkeys://gateway@localhost:6380/2", "--valkey-password-file", file)...)...)
	signedIn(t, "admin").Get(home + "/").Want(http.StatusOK)
	kit.Omits(t, g.Log.String(), password)
	right := "rediss://gateway:" + password + "@localhost:6380/2"
	kit.Contains(t, succeed(t, at(right), "sessions", "list"), "admin")

	for hint, flags := range map[string][]string{
		"check --valkey-password-file":     at(strings.Replace(right, "@", "x@", 1)),
		"give its CA in --valkey-ca-file":  {"--valkey-url", right},
		"certificate":                      at(strings.Replace(right, "localhost", "127.0.0.1", 1)),
		"no gateway keeps its sessions in": at(strings.TrimSuffix(right, "/2")),
		"is not of the form":               at(strings.Replace(right, "@", "#@", 1)),
		"asks for no TLS":                  at(strings.Replace(right, "rediss", "redis", 1)),
		"give its address in --valkey-url": {"--session-store", "valkey"},
	} {
		output := operate(t, flags, "sessions", "revoke", "--all").Failure()
		kit.Contains(t, output, hint)
		kit.Omits(t, output, password)
	}
}

func TestRateLimitsHoldAcrossReplicas(t *testing.T) {
	const limitsUp = `gateway_watch_up{cluster="",source="rate-limits"`
	v := rig.NewValkey(t)
	manifests := app(t, "free", "prefix: /free", "auth: none")
	for name, rate := range map[string]string{"hourly": "20/h", "fast": "50/s", "outage": "5/h", "again": "5/h"} {
		manifests += app(t, name, "prefix: /"+name, "auth: none", "rate-limit: "+rate)
	}
	r := &replicas{t: t, flags: []string{
		"--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests), "--valkey-url", v.URL,
	}}
	r.start()
	awaitShared := func() {
		r.a.AwaitMetric(limitsUp, 1)
		r.b.AwaitMetric(limitsUp, 1)
	}
	at := both(kit.NewBrowser(t))
	passed := func(path string, requests int) (count int) {
		for i := range requests {
			if at[i%2].Get(home+path).Unless(http.StatusOK) == nil {
				count++
			}
		}
		return count
	}

	awaitShared()
	calls := v.Calls("zscore")
	kit.Equal(t, "requests with no limit", passed("/free", 20), 20)
	kit.Equal(t, "their calls", v.Calls("zscore")-calls, 0)
	kit.Equal(t, "requests within 20/h", passed("/hourly", 200), 20)
	kit.Equal(t, "their calls", v.Calls("zscore")-calls, 22)

	count, began := 0, time.Now()
	for time.Since(began) < 2*time.Second {
		count += passed("/fast", 10)
	}
	allowed := 50 + 50*time.Since(began).Seconds()
	kit.Between(t, "requests within 50/s", float64(count), 0.8*allowed, 1.2*allowed)

	kit.Check(v.Process.Process.Signal(syscall.SIGSTOP))
	began = time.Now()
	kit.Equal(t, "requests within 5/h, while Valkey hangs", passed("/outage", 40), 10)
	kit.Between(t, "their time", time.Since(began), 0, 2*time.Second)
	kit.Equal(t, "requests of a caller who was refused before", passed("/hourly", 2), 0)
	r.a.Log.Await(t, "each replica counts for itself")
	r.b.AwaitMetric(limitsUp, 0)
	kit.Check(v.Process.Process.Signal(syscall.SIGCONT))
	awaitShared()
	kit.Equal(t, "requests within 5/h, afterwards", passed("/again", 40), 5)
}
