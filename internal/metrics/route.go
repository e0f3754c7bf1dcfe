package metrics

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// maxRoutes is how many routes get series of their own. Those that have their
// first request after that many others count together, under the route "other".
const maxRoutes = 5000

// A Route holds one route's series. They come into being on first use, so a
// route with no traffic costs no series, and later uses look nothing up.
type Route struct {
	metrics *Metrics
	id      fmt.Stringer
	series  atomic.Pointer[routeSeries]

	mu        sync.Mutex
	forgotten bool
}

// routeSeries never changes; a new code or cause makes a new value.
type routeSeries struct {
	label   string // the route's own, or otherRoutes
	latency prometheus.Observer
	byCode  []codeSeries
	causes  []string
}

type codeSeries struct {
	code     int
	requests prometheus.Counter
}

// The values of the route label that name no one route. A route's own has a slash.
const (
	noRoute     = "none"
	otherRoutes = "other"
)

// Route returns the series of the route with this ID.
func (m *Metrics) Route(id fmt.Stringer) *Route { return &Route{metrics: m, id: id} }

type label string

func (l label) String() string { return string(l) }

// Unrouted returns the series of the requests that no route takes.
func (m *Metrics) Unrouted() *Route { return m.Route(label(noRoute)) }

// Observe counts a request.
func (r *Route) Observe(code int, latency time.Duration) {
	series := r.series.Load()
	if series.requests(code) == nil {
		series = r.extend(func(next *routeSeries) {
			next.latency = r.metrics.latency.WithLabelValues(next.label)
			requests := r.metrics.requests.WithLabelValues(next.label, strconv.Itoa(code))
			next.byCode = append(slices.Clip(next.byCode), codeSeries{code, requests})
		})
	}
	if series != nil {
		series.requests(code).Inc()
		series.latency.Observe(latency.Seconds())
	}
}

func (s *routeSeries) requests(code int) prometheus.Counter {
	if s != nil {
		for _, known := range s.byCode {
			if known.code == code {
				return known.requests
			}
		}
	}
	return nil
}

// UpstreamError counts a backend's failure.
func (r *Route) UpstreamError(cause string) {
	r.extend(func(next *routeSeries) {
		r.metrics.upstreamErrors.WithLabelValues(next.label, cause).Inc()
		if !slices.Contains(next.causes, cause) {
			next.causes = append(slices.Clip(next.causes), cause)
		}
	})
}

// extend replaces the series by a changed copy, and returns that. It returns nil for a route that is gone.
func (r *Route) extend(change func(*routeSeries)) *routeSeries {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forgotten {
		return nil
	}
	next := &routeSeries{}
	if last := r.series.Load(); last != nil {
		*next = *last
	} else {
		next.label = r.takeLabel()
	}
	change(next)
	r.series.Store(next)
	return next
}

func (r *Route) takeLabel() string {
	own := r.id.String()
	if own != noRoute && r.metrics.labelled.Add(1) > maxRoutes {
		r.metrics.labelled.Add(-1)
		return otherRoutes
	}
	return own
}

// Forget drops the series of a route that is gone.
func (r *Route) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten = true
	series := r.series.Load()
	if series == nil || series.label == otherRoutes {
		return
	}
	r.metrics.labelled.Add(-1)
	r.metrics.latency.DeleteLabelValues(series.label)
	for _, known := range series.byCode {
		r.metrics.requests.DeleteLabelValues(series.label, strconv.Itoa(known.code))
	}
	for _, cause := range series.causes {
		r.metrics.upstreamErrors.DeleteLabelValues(series.label, cause)
	}
}
