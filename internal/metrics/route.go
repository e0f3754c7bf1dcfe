package metrics

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A Route holds one route's series. They come into being on first use, so a
// route with no traffic costs no series, and later uses look nothing up.
type Route struct {
	metrics *Metrics
	id      string
	series  atomic.Pointer[routeSeries]

	mu        sync.Mutex
	forgotten bool
}

type routeSeries struct {
	latency prometheus.Observer
	byCode  []codeSeries
}

type codeSeries struct {
	code     int
	requests prometheus.Counter
}

// Route returns the series of the route with this ID.
func (m *Metrics) Route(id string) *Route { return &Route{metrics: m, id: id} }

// Observe counts a request.
func (r *Route) Observe(code int, latency time.Duration) {
	for series := r.series.Load(); ; {
		if series != nil {
			for _, s := range series.byCode {
				if s.code == code {
					s.requests.Inc()
					series.latency.Observe(latency.Seconds())
					return
				}
			}
		}
		if series = r.addCode(code); series == nil {
			return
		}
	}
}

func (r *Route) addCode(code int) *routeSeries {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forgotten {
		return nil
	}
	next := &routeSeries{
		latency: r.metrics.latency.WithLabelValues(r.id),
		byCode:  []codeSeries{{code, r.metrics.requests.WithLabelValues(r.id, strconv.Itoa(code))}},
	}
	if old := r.series.Load(); old != nil {
		next.byCode = append(old.byCode[:len(old.byCode):len(old.byCode)], next.byCode...)
	}
	r.series.Store(next)
	return next
}

// UpstreamError counts a backend's failure.
func (r *Route) UpstreamError(cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.forgotten {
		r.metrics.upstreamErrors.WithLabelValues(r.id, cause).Inc()
	}
}

// Forget drops the series of a route that is gone.
func (r *Route) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten = true
	labels := prometheus.Labels{"route": r.id}
	r.metrics.upstreamErrors.DeletePartialMatch(labels)
	if r.series.Load() != nil {
		r.metrics.requests.DeletePartialMatch(labels)
		r.metrics.latency.Delete(labels)
	}
}
