package metrics

import "github.com/prometheus/client_golang/prometheus"

// Spans counts those that have ended, and those of them that the collector has taken.
type Spans struct{ Ended, Exported prometheus.Counter }

// NewSpans registers the counters. Call it once.
func (m *Metrics) NewSpans() Spans {
	spans := Spans{
		Ended: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "gateway_spans_ended_total", Help: "Spans of sampled requests.",
		}),
		Exported: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "gateway_spans_exported_total", Help: "Spans that the collector has taken.",
		}),
	}
	m.registry.MustRegister(spans.Ended, spans.Exported)
	return spans
}
