package metrics

import "github.com/prometheus/client_golang/prometheus"

func newCompressions(registry *prometheus.Registry) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gateway_compression_total",
		Help: "Answers that were fit to compress, by their coding or by why they went out plain.",
	}, []string{"result"})
	registry.MustRegister(vector)
	vector.WithLabelValues("no_memory") // an alert can see a first failure only in a series that was there before it
	return vector
}

// Compression counts an answer that was fit to compress, for a client that accepts that.
func (m *Metrics) Compression(result string) { m.compressions.WithLabelValues(result).Inc() }
