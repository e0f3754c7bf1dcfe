package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/session/seal"
	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/wake/recheck"
)

const (
	maxSessions        = 50_000
	maxSessionsPerUser = 500
	// Reads of sessions that the cache lacks are limited, and wait only so long for a turn.
	readsPerSecond = 200
	// indexedReadsPerSecond is higher, since a replica reads each of those records at its first use.
	indexedReadsPerSecond = 20_000
	maxReadWait           = 3 * time.Second
	collectEvery          = time.Minute
)

// SharedConfig configures a Shared store.
type SharedConfig struct {
	Records   Records
	Keys      *seal.Keys
	Refresher Refresher
	Lifetime  time.Duration
	Interval  time.Duration // between refreshes of an active session; zero for none
	Grace     time.Duration // for which the provider or the records may be out of reach
	Idle      time.Duration // after which a session with no activity ends; zero for none
	Rechecks  *recheck.Set  // is told of changes; may be nil
	Log       *slog.Logger
	Metrics   *metrics.Metrics
}

// A Shared store keeps sessions in Records that all replicas follow, so that a
// refresh or a sign-out on one holds on all.
type Shared struct {
	SharedConfig
	schedule  schedule
	scope     scope
	cache     *copies
	people    *people
	outage    atomic.Pointer[outage] // nil while changes are being followed
	reads     singleflight.Group
	readLimit *rate.Limiter
	trimming  sync.Mutex // or racing sign-ins would each delete the same records

	mu         sync.Mutex
	refreshing map[string]bool // by ID; nil once the store has stopped
	// refreshes has a queue for each provider, so that one which hangs holds up no other.
	refreshes  map[string]*queue
	claimTurns chan struct{} // holds one value for each claim that is being written
	endings    queue         // of sessions that could not be ended at once
	unended    atomic.Int64  // how many jobs that holds

	activity       *activity
	unsaved        sync.Map // the IDs of the sessions whose activity is due to be written
	activityWrites queue

	// running ends when the store stops, and finishing when the work under way has had its time.
	running, finishing context.Context
	stop, abandon      context.CancelFunc
}

type outage struct {
	since time.Time
	err   error
}

// NewShared returns a store, which needs Run.
func NewShared(config SharedConfig) *Shared {
	s := &Shared{
		SharedConfig:   config,
		schedule:       newSchedule(config.Interval, config.Grace),
		cache:          newCopies(config.Rechecks),
		readLimit:      rate.NewLimiter(readsPerSecond, readsPerSecond),
		refreshing:     map[string]bool{},
		refreshes:      map[string]*queue{},
		people:         newPeople(),
		activityWrites: queue{limit: maxActivityWrites},
		claimTurns:     make(chan struct{}, maxClaimWrites),
		endings:        queue{limit: 1},
	}
	s.scope = whole{s}
	if indexed, is := config.Records.(Indexed); is {
		s.scope = partial{indexed, s}
		s.cache.budget = maxCacheBytes
		s.readLimit = rate.NewLimiter(indexedReadsPerSecond, indexedReadsPerSecond)
	}
	s.activity = newActivity(config.Idle, s.scope.Size().MaxSessions)
	s.running, s.stop = context.WithCancel(context.Background())
	s.finishing, s.abandon = context.WithCancel(context.Background())
	return s
}

// Run follows the records and collects expired ones. When ctx ends it lets
// refreshes finish, since a token that is redeemed but not stored is lost.
func (s *Shared) Run(ctx context.Context) {
	var collecting sync.WaitGroup
	listed := wake.New()
	collecting.Go(func() { s.collect(ctx, listed) })
	count := func() { s.Metrics.SetSessions(s.scope.Size().Sessions) }
	s.scope.follow(ctx, Changes{
		Replace: func(all []*Record) {
			isPerson := func(r *Record) bool { return IsPersonID(r.ID) }
			s.replacePeople(slices.DeleteFunc(slices.Clone(all), func(r *Record) bool { return !isPerson(r) }))
			s.endAgain(s.cache.replace(slices.DeleteFunc(all, isPerson)))
			count()
			listed.Send()
		},
		Put: func(record *Record) {
			if IsPersonID(record.ID) {
				s.notePerson(record.ID, record.Person)
				return
			}
			if record.Revoked {
				defer s.cache.hold(record.ID)() // for the audit trail, when its deletion follows
			}
			s.cache.put(record)
			count()
		},
		Delete: func(id string) {
			if IsPersonID(id) {
				s.notePerson(id, nil)
				return
			}
			if e := s.cache.get(id); e != nil && e.record.Revoked {
				s.Log.Info("a session was revoked", audit.Revoked.Attr(), "user", e.record.User, "session", id,
					"actor", e.record.RevokedBy)
				s.tieBlockToAccount(e.record)
			}
			s.cache.end(id)
			count()
		},
		State: s.setState,
	})
	collecting.Wait()
	s.mu.Lock()
	s.refreshing = nil
	s.mu.Unlock()
	s.stop()
	defer s.abandon()
	defer time.AfterFunc(stopTimeout, s.abandon).Stop()
	for _, refreshes := range s.refreshes {
		refreshes.close()
	}
	s.saveAllActivity()
	s.endings.close()
}

func (s *Shared) setState(err error) {
	s.Metrics.SetWatchUp("", "sessions", err == nil)
	if err == nil {
		if s.outage.Swap(nil) != nil {
			s.Log.Info("the session store can be read again")
		}
	} else if last := s.outage.Load(); last != nil {
		s.outage.Store(&outage{last.since, err})
	} else {
		s.outage.Store(&outage{time.Now(), err})
		s.Rechecks.All()
		s.Log.Error("the session store cannot be read; known sessions go on for --session-grace", "error", err)
	}
}

// Ready returns nil once the records have been read, and until then why not.
func (s *Shared) Ready() error {
	if s.cache.lists.Load() > 0 {
		return nil
	}
	if o := s.outage.Load(); o != nil {
		return o.err
	}
	return errors.New("the sessions have not been read yet")
}

func (s *Shared) collect(ctx context.Context, listed wake.Signal) {
	every := min(collectEvery, s.Lifetime)
	for {
		select {
		case <-time.After(every/2 + rand.N(every)): //nolint:gosec // only spreads the replicas' turns
		case <-listed:
			s.announce(ctx)
			continue
		case <-ctx.Done():
			return
		}
		now := time.Now()
		for _, record := range s.cache.filter(func(r *Record) bool { return now.After(r.Expires) }) {
			if s.cache.get(record.ID) != nil && s.remove(ctx, record.ID) != nil {
				break // until the next round
			}
		}
		s.trimAll(ctx)
		s.collectIdle(ctx)
		if s.Ready() == nil {
			s.collectPeople(ctx)
			s.announce(ctx)
		}
	}
}

func (s *Shared) remove(ctx context.Context, id string) error {
	err := s.Records.Delete(ctx, id)
	if err == nil {
		s.cache.end(id)
	}
	return err
}

func (s *Shared) open(record *Record) (*stored, error) { return openRecord(s.Keys.Load(), record) }

func openRecord(ring *seal.Keyring, record *Record) (*stored, error) {
	return seal.Open[stored](ring, "record "+record.ID, record.Sealed)
}

// SessionIn returns the session in a record, for an operator who has the cookie secret.
func SessionIn(ring *seal.Keyring, record *Record) (*Session, error) {
	state, err := openRecord(ring, record)
	if err != nil {
		return nil, err
	}
	return state.Session, nil
}

// write seals a state into a new record, or into the next version of one.
func (s *Shared) write(ctx context.Context, state *stored, replaces *Record) (*Record, error) {
	session := state.Session
	sealed, err := seal.Seal(s.Keys.Load(), "record "+session.ID, state)
	if err != nil {
		return nil, err
	}
	record := recordOf(state, sealed)
	put := s.Records.Create
	if replaces != nil {
		put = s.Records.Update
		record.Version = replaces.Version
	}
	written, err := s.keep(session.ID, func() (*Record, error) { return put(ctx, record) })
	if errors.Is(err, ErrEnded) {
		s.cache.end(session.ID)
	}
	return written, err
}

func recordOf(state *stored, sealed string) *Record {
	session := state.Session
	record := &Record{
		ID:      session.ID,
		User:    cmp.Or(session.User, session.ID),
		Expires: session.Expires,
		Sealed:  sealed,
		Checked: state.Progress.Checked,
		Owner: Selector{
			Browser:         BrowserOf(session.ID),
			ProviderSession: session.ProviderSession,
			Subject:         session.Subject,
		},
	}
	if _, isToken := SplitID(session.ID); !isToken {
		record.Active = storedActivity(session, record.Checked)
	}
	return record
}

// keep gives the cache the record that a call returns, unless a later version is reported meanwhile.
func (s *Shared) keep(id string, call func() (*Record, error)) (*Record, error) {
	defer s.cache.hold(id)()
	lists := s.cache.lists.Load()
	record, err := call()
	if err == nil {
		s.cache.putRead(record, lists)
	}
	return record, err
}
