package metrics

import "github.com/prometheus/client_golang/prometheus"

// FollowDroppedLines exports how many lines of a log were dropped, which is read at each scrape.
func (m *Metrics) FollowDroppedLines(log string, read func() int64) {
	m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name:        "gateway_log_lines_dropped_total",
		Help:        "Lines that found their queue full, or could not be written.",
		ConstLabels: prometheus.Labels{"log": log},
	}, func() float64 { return float64(read()) }))
}
