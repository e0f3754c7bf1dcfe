// Package budget shares out the memory and the descriptors that clients can make the
// gateway hold. When either runs short, newcomers wait or are refused, and
// connections on which nothing moves are closed.
package budget

import (
	"cmp"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/metrics"
)

// Limits are what the process may use. Zero is no limit.
type Limits struct {
	Connections int64 // of clients
	Descriptors int64
	Memory      int64 // bytes
}

const (
	// maxUnadmitted bounds the memory of clients that have not been let in, whatever the limit.
	maxUnadmitted = 64 << 20
	// baseBytes is the process with no route and no client.
	baseBytes = 32 << 20
	// routeBytes is what each route in the table takes from the clients' share.
	routeBytes = 3 << 10
)

// A Reason names the limit that was reached, in metrics and in the log.
type Reason string

// The reasons.
const (
	MaxConnections Reason = "max_connections"
	Descriptors    Reason = "descriptors"
	Memory         Reason = "memory"
	Unadmitted     Reason = "unadmitted"
)

var advice = map[Reason]string{
	MaxConnections: "add replicas or raise --max-connections",
	Descriptors:    "add replicas or raise the limit on open files",
	Memory:         "add replicas or raise the container's memory limit",
	Unadmitted:     "if this is no flood, add replicas",
}

// A Budget has two parts. One is for clients that have not been let in, and is small.
// The other is for the rest, and is unlimited unless the process's memory is limited.
type Budget struct {
	limits  Limits
	log     *slog.Logger
	metrics *metrics.Metrics
	logging map[Reason]*rate.Sometimes

	descriptors  atomic.Int64 // of clients and backends
	waitingBytes atomic.Int64

	mu                   sync.Mutex
	connections          int64
	admitted, unadmitted part
	byRank               [rankCount]queue
	// These have the busy accounts that count in unadmitted: those that are sending a request,
	// that wait for us, and that do neither and hold much or little.
	arriving, served, heavy, light queue
	// detached are the accounts that have been so since they were last all attached.
	detached  []*Account
	attaching *time.Timer // nil until one has been
	// evicted are to be closed once the lock is released.
	evicted []eviction
}

// New returns a Budget of which nothing is used.
func New(limits Limits, log *slog.Logger, m *metrics.Metrics) *Budget {
	limits.Connections = cmp.Or(limits.Connections, math.MaxInt32)
	limits.Descriptors = cmp.Or(limits.Descriptors, math.MaxInt32)
	b := &Budget{limits: limits, log: log, metrics: m, logging: map[Reason]*rate.Sometimes{}}
	for reason := range advice {
		b.logging[reason] = &rate.Sometimes{Interval: 10 * time.Second}
	}
	b.unadmitted.limit = maxUnadmitted
	if limits.Memory > 0 {
		b.unadmitted.limit = min(maxUnadmitted, limits.Memory/8)
	}
	b.SetRoutes(0)
	m.FollowClientMemory("admitted", b.usageOf(&b.admitted))
	m.FollowClientMemory("unadmitted", b.usageOf(&b.unadmitted))
	return b
}

// admittedLimit leaves the rest of the memory for the other part, and for garbage.
func (b *Budget) admittedLimit(routes int) int64 {
	if b.limits.Memory == 0 {
		return math.MaxInt64
	}
	return max(b.limits.Memory/10*7-baseBytes-int64(routes)*routeBytes, b.limits.Memory/8)
}

// SetRoutes says how many routes the table has, which leaves less memory for clients.
func (b *Budget) SetRoutes(routes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.admitted.limit = b.admittedLimit(routes)
	b.attachAllIfShort()
	b.waitingBytes.Store(b.admitted.limit / 3)
}

func (b *Budget) usageOf(p *part) func() metrics.Usage {
	return func() metrics.Usage {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.attachAll()
		if p.limit == math.MaxInt64 {
			return metrics.Usage{Held: float64(p.held), Limit: math.Inf(1)}
		}
		return metrics.Usage{Held: float64(p.held), Limit: float64(p.limit)}
	}
}

// A Share is how many requests may wait for one backend's answer, and how many bytes they may hold.
// A backend that hangs then leaves most of the descriptors and the memory to the others.
type Share struct{ Requests, Bytes int64 }

// WaitingShare returns each backend's.
func (b *Budget) WaitingShare() Share {
	return Share{Requests: b.limits.Descriptors / 4, Bytes: b.waitingBytes.Load()}
}

func (b *Budget) report(reason Reason, what string) {
	b.logging[reason].Do(func() { b.log.Warn(what, "reason", string(reason), "advice", advice[reason]) })
}
