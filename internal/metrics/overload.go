package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// overload is the metrics of the limits on load, and of balancing.
type overload struct {
	connectionsShed *prometheus.CounterVec
	requestsShed    *prometheus.CounterVec
	setAside        *prometheus.CounterVec
	retries         *prometheus.CounterVec
	CrossZone       CrossZone
}

func newOverload(registry *prometheus.Registry) overload {
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		registry.MustRegister(vector)
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	return overload{
		connectionsShed: counter("gateway_connections_shed_total", "Connections closed to make room, by the limit.",
			"reason", "max_connections", "descriptors", "memory", "unadmitted"),
		requestsShed: counter("gateway_requests_shed_total", "Requests answered 503 at once, by the limit.",
			"reason", "max_requests", "descriptors", "memory", "upload_buffer"),
		setAside: counter("gateway_endpoints_set_aside_total", "Times that an endpoint was left alone for a while.",
			"cause", "failing", "dead_connection"),
		retries: counter("gateway_retries_total", "Second tries of requests that were answered 502, 503 or 504.",
			"result", "ok", "failed", "over_budget"),
		CrossZone: newCrossZone(registry),
	}
}

// ConnectionShed counts a connection that was closed to make room.
func (o *overload) ConnectionShed(reason string) { o.connectionsShed.WithLabelValues(reason).Inc() }

// RequestShed counts a request that was refused for want of room.
func (o *overload) RequestShed(reason string) { o.requestsShed.WithLabelValues(reason).Inc() }

// EndpointSetAside counts an endpoint that gets no traffic for a while.
func (o *overload) EndpointSetAside(cause string) { o.setAside.WithLabelValues(cause).Inc() }

// Retry counts a second try, or one that the budget did not allow.
func (o *overload) Retry(result string) { o.retries.WithLabelValues(result).Inc() }

// Usage is how many bytes of a part of the memory budget are held, and may be.
type Usage struct{ Held, Limit float64 }

// FollowClientMemory exports a part of the memory budget, which is read at each scrape.
func (m *Metrics) FollowClientMemory(part string, read func() Usage) {
	gauge := func(name, help string, value func() float64) {
		options := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"part": part}}
		m.registry.MustRegister(prometheus.NewGaugeFunc(options, value))
	}
	gauge("gateway_client_memory_bytes", "An estimate of what clients hold.", func() float64 { return read().Held })
	gauge("gateway_client_memory_limit_bytes", "What clients may hold.", func() float64 { return read().Limit })
}
