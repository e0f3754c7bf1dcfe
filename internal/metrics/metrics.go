// Package metrics defines every metric that the gateway exports. No label takes
// its value from a request, so the number of series follows the configuration.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Counter is one series, resolved ahead of the requests that count on it.
type Counter interface{ Inc() }

// Metrics is the set of metrics of one server.
type Metrics struct {
	registry *prometheus.Registry

	requests       *prometheus.CounterVec
	latency        *prometheus.HistogramVec
	upstreamErrors *prometheus.CounterVec
	outcomes       *prometheus.CounterVec
	signIns        *prometheus.CounterVec
	refreshes      *prometheus.CounterVec
	problems       *prometheus.GaugeVec
	watchUp        *prometheus.GaugeVec
	routes         prometheus.Gauge
	tableTime      prometheus.Gauge
	sessions       prometheus.Gauge
}

// New returns a fresh set.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		registry: registry,
		requests: counter("gateway_requests_total", "Requests to the proxy, by route and status.", "route", "code"),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "gateway_request_duration_seconds", Help: "Time until the response headers, by route.",
			Buckets: []float64{.001, .005, .025, .1, .25, 1, 5, 30},
		}, []string{"route"}),
		upstreamErrors: counter("gateway_upstream_errors_total", "Requests that a backend did not answer in full.", "route", "cause"),
		outcomes:       counter("gateway_auth_decisions_total", "Decisions of the proxy and of forward-auth.", "reason"),
		signIns:        counter("gateway_sign_ins_total", "Sign-ins that ended, well or not.", "result"),
		refreshes:      counter("gateway_session_refreshes_total", "Refreshes of sessions at the provider.", "result"),
		problems:       gauge("gateway_route_problems", "Problems in the current table.", "reason"),
		watchUp:        gauge("gateway_watch_up", "1 while a source is being followed, 0 while its last state is served.", "source"),
		routes:         gauge("gateway_routes", "Routes in the current table.").WithLabelValues(),
		tableTime:      gauge("gateway_table_timestamp_seconds", "When the current table was built.").WithLabelValues(),
		sessions:       gauge("gateway_sessions", "Sessions in the kubernetes store.").WithLabelValues(),
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// AuthOutcome returns the counter of decisions for one reason.
func (m *Metrics) AuthOutcome(reason string) Counter { return m.outcomes.WithLabelValues(reason) }

// SignIn counts a sign-in.
func (m *Metrics) SignIn(result string) { m.signIns.WithLabelValues(result).Inc() }

// Refresh counts a session's refresh.
func (m *Metrics) Refresh(result string) { m.refreshes.WithLabelValues(result).Inc() }

// SetSessions records the size of the session store.
func (m *Metrics) SetSessions(n int) { m.sessions.Set(float64(n)) }

// SetTable records a new table.
func (m *Metrics) SetTable(routes int) {
	m.routes.Set(float64(routes))
	m.tableTime.SetToCurrentTime()
}

// SetProblems records how many problems of one kind the table has.
func (m *Metrics) SetProblems(reason string, n int) {
	m.problems.WithLabelValues(reason).Set(float64(n))
}

// SetWatchUp records whether a source is being followed.
func (m *Metrics) SetWatchUp(source string, up bool) {
	value := 0.0
	if up {
		value = 1
	}
	m.watchUp.WithLabelValues(source).Set(value)
}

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
