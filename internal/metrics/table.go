package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	routesDesc   = prometheus.NewDesc("gateway_routes", "Routes in the current table.", []string{"cluster"}, nil)
	problemsDesc = prometheus.NewDesc("gateway_route_problems", "Problems in the current table.", []string{"cluster", "reason"}, nil)
	builtDesc    = prometheus.NewDesc("gateway_table_timestamp_seconds", "When the current table was built.", nil, nil)
	expiryDesc   = prometheus.NewDesc("gateway_certificate_expiry_timestamp_seconds", "When a certificate from a Secret expires.", []string{"host"}, nil)
)

// A ProblemKind is what problems are counted by.
type ProblemKind struct{ Cluster, Reason string }

// SetTable records a new table: its routes by cluster, its problems, and when
// each host's certificate expires.
func (m *Metrics) SetTable(routes map[string]int, problems map[ProblemKind]int, expiries map[string]time.Time) {
	var series []prometheus.Metric
	add := func(desc *prometheus.Desc, value int64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
			series = append(series, metric)
		}
	}
	add(builtDesc, time.Now().Unix())
	if len(routes) == 0 {
		add(routesDesc, 0, "")
	}
	for cluster, n := range routes {
		add(routesDesc, int64(n), cluster)
	}
	for kind, n := range problems {
		add(problemsDesc, int64(n), kind.Cluster, kind.Reason)
	}
	for host, expires := range expiries {
		add(expiryDesc, expires.Unix(), host)
	}
	m.table.series.Store(&series)
}

// A tableCollector replaces all its series at once, so no scrape sees a mix.
type tableCollector struct {
	series atomic.Pointer[[]prometheus.Metric]
}

func (*tableCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{routesDesc, problemsDesc, builtDesc, expiryDesc} {
		out <- desc
	}
}

func (c *tableCollector) Collect(out chan<- prometheus.Metric) {
	if series := c.series.Load(); series != nil {
		for _, metric := range *series {
			out <- metric
		}
	}
}
