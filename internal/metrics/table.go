package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	routesDesc   = describe("gateway_routes", "Routes in the current table.", "cluster")
	problemsDesc = describe("gateway_route_problems", "Problems in the current table.", "cluster", "reason")
	builtDesc    = describe("gateway_table_timestamp_seconds", "When the current table was built.")
	expiryDesc   = describe("gateway_certificate_expiry_timestamp_seconds",
		"When a certificate from a Secret expires.", "host")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// A ProblemKind is what problems are counted by.
type ProblemKind struct{ Cluster, Reason string }

// A Table is what the metrics say of a route table.
type Table struct {
	Routes   map[string]int // by cluster
	Problems map[ProblemKind]int
	Expiries map[string]time.Time // of each host's certificate
}

// SetTable records a new table, which each scrape then measures.
func (m *Metrics) SetTable(measure func() Table) {
	m.table.current.Store(&builtTable{time.Now(), measure})
}

type builtTable struct {
	at      time.Time
	measure func() Table
}

// A tableCollector takes all its series from one table, so no scrape sees a mix.
type tableCollector struct{ current atomic.Pointer[builtTable] }

func (*tableCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{routesDesc, problemsDesc, builtDesc, expiryDesc} {
		out <- desc
	}
}

func (c *tableCollector) Collect(out chan<- prometheus.Metric) {
	built := c.current.Load()
	if built == nil {
		return
	}
	add := func(desc *prometheus.Desc, value int64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
			out <- metric
		}
	}
	table := built.measure()
	add(builtDesc, built.at.Unix())
	if len(table.Routes) == 0 {
		add(routesDesc, 0, "")
	}
	for cluster, n := range table.Routes {
		add(routesDesc, int64(n), cluster)
	}
	for kind, n := range table.Problems {
		add(problemsDesc, int64(n), kind.Cluster, kind.Reason)
	}
	for host, expires := range table.Expiries {
		add(expiryDesc, expires.Unix(), host)
	}
}
