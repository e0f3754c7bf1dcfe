package limit

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

const (
	// sharedTimeout is the longest that the shared buckets hold up a request.
	sharedTimeout = 100 * time.Millisecond
	// probePause is the time between tries of shared buckets that have failed. No request waits for those.
	probePause = 500 * time.Millisecond
)

// Buckets are token buckets that all replicas share.
type Buckets interface {
	// Take returns zero, or how long to wait for a token. It bounds its own time.
	Take(ctx context.Context, name string, perSecond float64, burst int) (time.Duration, error)
}

type shared struct {
	buckets Buckets
	report  func(error)
	isDown  atomic.Bool
	failed  chan error
}

// Share has rate limits hold across replicas. Call it before any request, and then run what it returns.
// That reports an error when each replica is left to its own count, and nil when no longer.
func (c *Counts) Share(buckets Buckets, report func(error)) (run func(context.Context)) {
	c.shared = &shared{buckets: buckets, report: report, failed: make(chan error, 1)}
	c.shared.isDown.Store(true) // until the first answer
	return c.shared.run
}

// take returns how long to wait, or zero if the shared bucket has given a token or no answer.
func (s *shared) take(key Key, limit routes.RateLimit) time.Duration {
	if s.isDown.Load() {
		return 0
	}
	// Not the request's context: a client that leaves is no outage.
	ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
	defer cancel()
	name := fmt.Sprintf("%q %q %q %v %v %d", key.Route, key.User, key.Machine, key.Network, limit.PerSecond, limit.Burst)
	wait, err := s.buckets.Take(ctx, name, limit.PerSecond, limit.Burst)
	if err != nil && !s.isDown.Swap(true) {
		s.failed <- err
	}
	return wait
}

func (s *shared) run(ctx context.Context) {
	for s.awaitAnswer(ctx) {
		s.isDown.Store(false)
		s.report(nil)
		select {
		case err := <-s.failed:
			s.report(err)
		case <-ctx.Done():
		}
	}
}

// awaitAnswer reports whether the buckets answered before ctx ended.
func (s *shared) awaitAnswer(ctx context.Context) bool {
	for {
		_, err := s.buckets.Take(ctx, "probe", 1000, 1000)
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		s.report(err)
		select {
		case <-time.After(probePause):
		case <-ctx.Done():
		}
	}
}
