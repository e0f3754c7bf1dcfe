package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// CrossZone counts the requests and connections that go to an endpoint in another zone, by why they do.
type CrossZone struct{ NoPreference, Hint, Affinity, Spillover Counter }

func newCrossZone(registry *prometheus.Registry) CrossZone {
	by := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "gateway_cross_zone_requests_total", Help: "Requests and connections sent to a pod in another zone.",
	}, []string{"reason"}).WithLabelValues
	return CrossZone{by("no_preference"), by("hint"), by("affinity"), by("spillover")}
}
