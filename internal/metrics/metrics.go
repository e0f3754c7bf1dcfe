// Package metrics defines every metric that the gateway exports. No label takes
// its value from a request, so the number of series follows the configuration.
package metrics

import (
	"net/http"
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
	overload

	requests       *prometheus.CounterVec
	latency        *prometheus.HistogramVec
	upstreamErrors *prometheus.CounterVec
	outcomes       *prometheus.CounterVec
	signIns        *prometheus.CounterVec
	refreshes      *prometheus.CounterVec
	connections    *prometheus.CounterVec
	compressions   *prometheus.CounterVec
	table          *tableCollector
	watchUp        *prometheus.GaugeVec
	fileExpiry     *prometheus.GaugeVec
	sessions       prometheus.Gauge

	labelled atomic.Int64 // the routes that have series of their own
}

// New returns a fresh set.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	table := &tableCollector{}
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(table, collectors.NewGoCollector(), process)
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: registry,
		overload: newOverload(registry),
		requests: counter("gateway_requests_total", "Requests to the proxy, by route and status.", "route", "code"),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "gateway_request_duration_seconds", Help: "Time until the response headers, by route.",
			Buckets: []float64{.001, .005, .025, .1, .25, 1, 5, 30},
		}, []string{"route"}),
		upstreamErrors: counter("gateway_upstream_errors_total",
			"Requests that a backend did not answer in full.", "route", "cause"),
		outcomes: counter("gateway_auth_decisions_total",
			"Decisions of the proxy and of forward-auth.", "reason"),
		signIns: counter("gateway_sign_ins_total", "Sign-ins that ended, well or not.", "result"),
		refreshes: counter("gateway_session_refreshes_total",
			"Refreshes of sessions at the provider.", "result"),
		connections: counter("gateway_connections_refused_total",
			"Connections closed at once, by cause.", "reason"),
		compressions: newCompressions(registry),
		table:        table,
		watchUp: gauge("gateway_watch_up",
			"1 while a source is being followed, 0 while its last state is served.", "cluster", "source"),
		fileExpiry: gauge("gateway_certificate_file_expiry_timestamp_seconds",
			"When a certificate of --tls-cert expires.", "file"),
		sessions: gauge("gateway_sessions", "Sessions in the shared store.").WithLabelValues(),
	}
	// Alerts can see a first failure only in a series that was there before it.
	m.connections.WithLabelValues("max_connections")
	m.connections.WithLabelValues("descriptors")
	for _, result := range []string{"ok", "provider_unavailable", "store_unavailable"} {
		m.signIns.WithLabelValues(result)
		m.refreshes.WithLabelValues(result)
	}
	return m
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

// ConnectionRefused counts a connection that was closed at once.
func (m *Metrics) ConnectionRefused(reason string) { m.connections.WithLabelValues(reason).Inc() }

// SetFileCertificate records when the certificate in a file expires.
func (m *Metrics) SetFileCertificate(path string, expires time.Time) {
	m.fileExpiry.WithLabelValues(path).Set(float64(expires.Unix()))
}

// SetWatchUp records whether a source is being followed.
func (m *Metrics) SetWatchUp(cluster, source string, up bool) {
	value := 0.0
	if up {
		value = 1
	}
	m.watchUp.WithLabelValues(cluster, source).Set(value)
}

// ForgetCluster drops the series of a cluster that was turned off.
func (m *Metrics) ForgetCluster(name string) {
	m.watchUp.DeletePartialMatch(prometheus.Labels{"cluster": name})
}
