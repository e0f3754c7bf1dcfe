package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/test/kit"
)

// These tests run on a synthetic clock, so they use the real defaults of hours and minutes.
const (
	lifetime = 12 * time.Hour
	interval = 5 * time.Minute
	grace    = 30 * time.Minute
)

var errDown = errors.New("down")

// memory is Records whose watch never reports anything: the worst case of a slow watch.
type memory struct {
	mu          sync.Mutex
	records     map[string]Record
	gets, calls int
	down        bool
}

func (m *memory) do(change func() (*Record, error)) (*Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls++
	if m.down {
		return nil, errDown
	}
	return change()
}

func (m *memory) Create(_ context.Context, record *Record) (*Record, error) {
	return m.do(func() (*Record, error) { return m.keep(*record), nil })
}

func (m *memory) keep(record Record) *Record {
	record.Generation = m.records[record.ID].Generation + 1
	record.Version = strconv.FormatInt(record.Generation, 10)
	m.records[record.ID] = record
	return &record
}

func (m *memory) Get(_ context.Context, id string) (*Record, error) {
	return m.do(func() (*Record, error) {
		m.gets++
		if record, found := m.records[id]; found {
			return &record, nil
		}
		return nil, ErrEnded
	})
}

func (m *memory) Update(_ context.Context, record *Record) (*Record, error) {
	return m.do(func() (*Record, error) {
		if old, found := m.records[record.ID]; !found {
			return nil, ErrEnded
		} else if old.Version != record.Version {
			return nil, ErrConflict
		}
		return m.keep(*record), nil
	})
}

func (m *memory) Delete(_ context.Context, id string) error {
	_, err := m.do(func() (*Record, error) { delete(m.records, id); return nil, nil })
	return err
}

func (m *memory) Find(_ context.Context, selected Selector) (found []*Record, err error) {
	_, err = m.do(func() (*Record, error) {
		for _, record := range m.records {
			owner := record.Owner
			if owner.Browser == selected.Browser || selected.Subject != "" && owner.Subject == selected.Subject {
				found = append(found, &record)
			}
		}
		return nil, nil
	})
	return found, err
}

func (m *memory) Follow(ctx context.Context, _ Changes) { <-ctx.Done() }

func (m *memory) setDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
}

// size counts the records but for those of people.
func (m *memory) size() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range m.records {
		if record.Person == nil {
			count++
		}
	}
	return count
}

// A world is shared records, and a provider whose refresh tokens work once.
type world struct {
	memory
	t         *testing.T
	idle      time.Duration
	redeemed  sync.Map
	refreshes atomic.Int64
	during    func() error // called during each refresh
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &world{t: t, memory: memory{records: map[string]Record{}}, during: func() error { return nil }})
	})
}

func (w *world) Refresh(_ context.Context, grant Grant) (Grant, error) {
	w.refreshes.Add(1)
	if err := w.during(); err != nil {
		return grant, err
	}
	if _, spent := w.redeemed.LoadOrStore(grant.Tokens.Refresh, true); spent {
		return grant, ErrEnded
	}
	grant.Tokens.Refresh += "+"
	grant.Identity.Groups = []string{"refreshed"}
	return grant, nil
}

func (w *world) replica() *Shared { return w.replicaOn(w) }

func (w *world) replicaOn(records Records) *Shared {
	keys := &seal.Keys{}
	keys.Store(kit.Must(seal.NewKeyring("secret")))
	s := NewShared(SharedConfig{
		Records: records, Keys: keys, Refresher: w, Lifetime: lifetime, Interval: interval, Grace: grace, Idle: w.idle,
		Log: slog.New(slog.DiscardHandler), Metrics: metrics.New(),
	})
	go s.Run(w.t.Context())
	return s
}

func signIn(store Store, refreshToken string) *Ticket {
	s := New(&Grant{Identity: Identity{Subject: "sub", User: "user"}}, strings.ToLower(rand.Text()), lifetime)
	return kit.Must(store.Create(context.Background(), s, Tokens{Refresh: refreshToken}))
}

// stateOf gives a live session's groups, "ended" or "unknown".
func stateOf(store Store, ticket *Ticket) string {
	s, err := store.Lookup(context.Background(), ticket)
	switch {
	case errors.Is(err, ErrEnded):
		return "ended"
	case err != nil:
		return "unknown"
	}
	return fmt.Sprint(s.Groups)
}

func TestAnotherReplicaReadsASessionOnceAndThenCallsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ticket := signIn(w.replica(), "r")
		other := w.replica()
		for range 100 {
			kit.Equal(t, "the session", stateOf(other, ticket), "[]")
			kit.Equal(t, "one that is gone", stateOf(other, &Ticket{ID: "gone", Expires: ticket.Expires}), "ended")
		}
		kit.Equal(t, "reads", w.gets, 2)
		kit.Equal(t, "calls", w.calls, 3)
	})
}

func TestRacingReplicasRedeemATokenOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		replicas := []*Shared{w.replica(), w.replica(), w.replica()}
		ticket := signIn(replicas[0], "r")
		for round := range int64(20) {
			time.Sleep(interval)
			var requests sync.WaitGroup
			for i := range 30 {
				requests.Go(func() { kit.Contains(t, stateOf(replicas[i%3], ticket), "[") })
			}
			requests.Wait()
			kit.Equal(t, "redemptions", w.refreshes.Load(), round+1)
		}
	})
}

func TestAProviderOutageIsRiddenOutForTheGraceAndNoLonger(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		ticket := signIn(s, "r")
		w.during = func() error { return errDown }
		time.Sleep(3 * time.Hour) // time without requests does not use up the grace
		for began := time.Now(); time.Since(began) < grace; time.Sleep(time.Second) {
			kit.Equal(t, "within the grace", stateOf(s, ticket), "[]")
		}
		kit.Equal(t, "attempts back off", w.refreshes.Load() < 40, true)
		time.Sleep(maxBackoff)
		kit.Equal(t, "past the grace", stateOf(s, ticket), "ended")
	})
}

func TestARefreshIsKeptWhenTheStoreFailsHalfway(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		ticket := signIn(s, "r")
		w.during = func() error { w.setDown(w.refreshes.Load() == 1); return nil }
		time.Sleep(interval)
		kit.Equal(t, "with the store down", stateOf(s, ticket), "[refreshed]")
		w.setDown(false)
		time.Sleep(2 * interval)
		kit.Equal(t, "on another replica", stateOf(w.replica(), ticket), "[refreshed]")
		kit.Equal(t, "redemptions", w.refreshes.Load(), 2)
	})
}

func TestAStoreOutageIsRiddenOutForTheGraceAndNoLonger(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		ticket := signIn(s, "")
		s.setState(errDown)
		time.Sleep(grace)
		kit.Equal(t, "within the grace", stateOf(s, ticket), "[]")
		time.Sleep(time.Second)
		kit.Equal(t, "past it", stateOf(s, ticket), "unknown")
		s.setState(nil)
		kit.Equal(t, "once the store is back", stateOf(s, ticket), "[]")
	})
}

func TestASignOutDuringARefreshStands(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, other := w.replica(), w.replica()
		ticket := signIn(s, "r")
		w.during = func() error { _, err := other.End(t.Context(), ticket); return err }
		time.Sleep(interval)
		kit.Equal(t, "on the replica that refreshed", stateOf(s, ticket), "ended")
		kit.Equal(t, "records", w.size(), 0)
	})
}

func TestRecordsAreCappedForEachUserAndCollected(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		oldest := signIn(s, "")
		time.Sleep(time.Second)
		for range maxSessionsPerUser {
			signIn(s, "")
		}
		kit.Equal(t, "the oldest", stateOf(s, oldest), "ended")
		kit.Equal(t, "records", w.size(), maxSessionsPerUser)
		time.Sleep(lifetime + 2*collectEvery)
		kit.Equal(t, "records after their lifetime", w.size(), 0)
	})
}

func TestTheCookieStoreNeverForgetsASignOut(t *testing.T) {
	store := NewCookieStore(lifetime)
	store.capacity = 4
	var ended []*Ticket
	for range 20 {
		ticket := signIn(store, "")
		kit.Must(store.End(t.Context(), ticket))
		ended = append(ended, ticket)
	}
	for _, ticket := range ended {
		kit.Equal(t, "a session that was signed out", stateOf(store, ticket), "ended")
	}
	kit.Equal(t, "within its capacity", store.count <= store.capacity, true)
}

func TestAnEditOfARecordsLabelsDoesNotStopItsRefresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.replica()
		ticket := signIn(s, "r")
		labelled := w.records[ticket.ID]
		labelled.Version = "labelled"
		w.records[ticket.ID] = labelled
		time.Sleep(interval)
		kit.Equal(t, "the session", stateOf(s, ticket), "[refreshed]")
	})
}
