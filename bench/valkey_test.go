//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/session/valkeystore"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkValkey takes another number of sessions from VALKEY_SESSIONS.
func BenchmarkValkey(b *testing.B) {
	const origin, inUse = "http://" + host, 10_000
	sessions, err := strconv.Atoi(os.Getenv("VALKEY_SESSIONS"))
	if err != nil {
		sessions = 200_000
	}
	v := rig.NewValkey(b)
	cookies := fillValkey(b, v, sessions)
	_, used, _ := strings.Cut(string(v.Do("INFO", "memory").([]byte)), "used_memory_human:")
	report("\n%s\nsessions, and as many people: %d; Valkey's memory: %s", b.Name(), sessions, strings.Fields(used)[0])

	issuer, began := startProvider(b), time.Now()
	g := rig.Serve(b, gatewayCommand(issuer, origin, "--no-cluster", "--listen", "127.0.0.1:80",
		"--session-store", "valkey", "--valkey-url", v.URL, "--session-refresh", "0")...)
	report("seconds until a replica is ready: %.2f", time.Since(began).Seconds())
	g.AwaitMetric("gateway_sessions ", float64(sessions))

	browser := kit.NewBrowser(b)
	browser.Client.Jar = nil
	use := func(count int) (reads int) {
		reads = v.Calls("hmget")
		inParallel(b, count, func(i int) error {
			return browser.Get(origin+"/_oauth/userinfo", cookies[i]).Unless(http.StatusOK)
		})
		return v.Calls("hmget") - reads
	}
	reads := use(sessions)
	report("after a request of each: %d reads, peak MB %.0f", reads, peakMB(g.Process))
	known := min(inUse, sessions)
	use(known)
	report("reads for %d requests of as many known sessions: %d", known, use(known))
}

// justWrites hides the indexes, so that a store which only fills asks them nothing.
type justWrites struct{ session.Records }

// fillValkey returns a Cookie header for each session. Their tokens are as long as a usual provider's.
func fillValkey(b *testing.B, v *rig.Valkey, sessions int) []string {
	records := valkeystore.NewRecords(valkeystore.Server{Address: v.IP + ":6379", Password: func() string { return "" }})
	defer records.Close()
	keys, log, counts := &seal.Keys{}, slog.New(slog.DiscardHandler), metrics.New()
	keys.Store(kit.Must(seal.NewKeyring(rig.CookieSecret)))
	cookies := make([]string, sessions)
	const batch = 50 // to a store, which searches all that it has written at each sign-in
	inParallel(b, sessions/batch, func(n int) error {
		store := session.NewShared(session.SharedConfig{Records: justWrites{records}, Keys: keys, Log: log, Metrics: counts})
		for i := n * batch; i < (n+1)*batch; i++ {
			ticket, err := addPerson(b.Context(), store, fmt.Sprint("user", i))
			if err != nil {
				return err
			}
			cookies[i] = "Cookie: _gateway=" + kit.Must(seal.Seal(keys.Load(), "session "+host, ticket))
		}
		return nil
	})
	return cookies
}

func addPerson(ctx context.Context, store *session.Shared, name string) (*session.Ticket, error) {
	person := &session.Person{Name: name, Subject: rand.Text(), SignedIn: time.Now()}
	record := &session.Record{ID: person.ID(), User: person.ID(), Person: person}
	record.Expires = person.SignedIn.Add(session.PersonRetention)
	if _, err := store.Records.Create(ctx, record); err != nil {
		return nil, err
	}
	grant := &session.Grant{ProviderSession: rand.Text(), Identity: session.Identity{
		Subject: person.Subject, User: name, Email: name + "@example.test", EmailVerified: true,
		Groups: []string{"staff", "engineering", "platform"},
	}}
	random := make([]byte, 660)
	_, _ = rand.Read(random)
	tokens := session.Tokens{ID: base64.RawURLEncoding.EncodeToString(random), Refresh: rand.Text() + rand.Text()}
	return store.Create(ctx, session.New(grant, strings.ToLower(rand.Text()), 12*time.Hour), tokens)
}
