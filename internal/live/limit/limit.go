// Package limit counts what each caller asks of a route, in bounded memory.
package limit

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/routes"
)

// maxBuckets bounds the callers that are remembered. Those who ask least often are forgotten first.
const maxBuckets = 50_000

// A Key names a caller of a route.
type Key struct {
	Route         string
	User, Machine string
	Network       netip.Prefix
}

// NetworkOf returns what counts as one address. An IPv6 client can choose among a whole /64.
func NetworkOf(addr netip.Addr) netip.Prefix {
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // the length is in range
	return network
}

type bucketKey struct {
	Key
	limit routes.RateLimit
}

// A bucket counts the requests that this replica has passed, with or without the shared one.
type bucket struct {
	*rate.Limiter
	// emptyUntil is what the shared bucket last said, in Unix nanoseconds. Until then it is not asked again.
	emptyUntil atomic.Int64
}

// Counts are those of one replica, unless they are shared.
type Counts struct {
	buckets *cache.Cache[bucketKey, *bucket]
	shared  *shared // nil for none

	mu       sync.Mutex
	underWay map[Key]int
}

// New returns empty Counts.
func New() *Counts {
	return &Counts{
		buckets:  cache.New[bucketKey, *bucket](maxBuckets),
		underWay: map[Key]int{},
	}
}

// Take counts a request against a limit. If that is used up, it reports false, with how long to wait.
func (c *Counts) Take(key Key, limit routes.RateLimit, now time.Time) (wait time.Duration, ok bool) {
	own := c.buckets.GetOrAdd(bucketKey{key, limit}, func() *bucket {
		return &bucket{Limiter: rate.NewLimiter(rate.Limit(limit.PerSecond), limit.Burst)}
	})
	if c.shared != nil && own.TokensAt(now) >= 1 {
		if wait := time.Unix(0, own.emptyUntil.Load()).Sub(now); wait > 0 {
			return wait, false
		}
		if wait := c.shared.take(key, limit); wait > 0 {
			own.emptyUntil.Store(now.Add(wait).UnixNano())
			return wait, false
		}
		now = time.Now() // a time from before the call would set the limiter's clock back
	}
	if own.AllowN(now, 1) {
		return 0, true
	}
	return time.Duration((1 - own.TokensAt(now)) / limit.PerSecond * float64(time.Second)), false
}

// Enter counts a request as under way, unless the caller has the most already. If it reports true, Leave must follow.
func (c *Counts) Enter(key Key, most int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay[key] >= most {
		return false
	}
	c.underWay[key]++
	return true
}

// Leave undoes Enter.
func (c *Counts) Leave(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.underWay[key]--
	if c.underWay[key] == 0 {
		delete(c.underWay, key)
	}
}
