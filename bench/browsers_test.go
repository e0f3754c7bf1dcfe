//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// This file has the traffic that browsers send: TLS and HTTP/2, with bodies, to a cluster with many routes.

const manyRoutes = 5000

// browserWorkloads are by name, in the order of the report.
var browserWorkloads = []struct {
	name  string
	setUp func(*workload)
}{
	{"GET", func(*workload) {}},
	{"POST", func(w *workload) { w.h2loadFlags = append(w.h2loadFlags, "-d", smallBody(w.b)) }},
	{"routes", func(w *workload) { w.otherRoutes, w.logsRequests = manyRoutes-1, true }},
	{"connections", func(w *workload) { // 1,000 new ones a second, with one request each
		w.h2loadFlags = strings.Fields("-c 2000 -n 2000 -r 25 --rate-period 25ms")
	}},
	{"cores", func(w *workload) { w.hasBothCores = true }},
}

func smallBody(b *testing.B) (file string) {
	return kit.WriteFile(b.TempDir(), "body", strings.Repeat("x", 1<<10))
}

func forEachBrowserWorkload(b *testing.B, measure func(*workload)) {
	for _, each := range browserWorkloads {
		b.Run(each.name, func(b *testing.B) {
			w := newWorkload(b, "https", "/small", 1)
			each.setUp(w)
			measure(w)
		})
	}
}

func BenchmarkBrowsers(b *testing.B) {
	forEachBrowserWorkload(b, func(w *workload) {
		gateway, _ := w.gateway()
		printComparison(w.b, []target{gateway, w.nginx("nginx", nil), w.haproxy(), w.traefik("Traefik", nil)})
	})
}

// BenchmarkAgainstWithBrowsers is BenchmarkAgainst for those workloads.
func BenchmarkAgainstWithBrowsers(b *testing.B) { forEachBrowserWorkload(b, compareBuilds) }

// forOtherRoutes repeats a text for each route that gets no request. The text has its name as NAME.
func (w *workload) forOtherRoutes(text string) string {
	var all strings.Builder
	for i := range w.otherRoutes {
		all.WriteString(strings.ReplaceAll(text, "NAME", fmt.Sprint("other-", i)))
	}
	return all.String()
}

// manifests has an annotated Service if that is the only route, and otherwise Ingresses.
func (w *workload) manifests() string {
	if w.otherRoutes == 0 {
		return kit.Service("app", "prefix: /", "allow-groups: staff") + kit.Endpoints("app", w.backend)
	}
	route := func(name, prefix string) string {
		return kit.Service(name) + kit.Endpoints(name, w.backend) +
			kit.Ingress(name, host, []string{prefix}, "allow-groups: staff")
	}
	return route("app", "/small") + w.forOtherRoutes(route("NAME", "/NAME"))
}

// ifLogging returns its text for a workload with access logs, and otherwise none.
func (w *workload) ifLogging(text string) string {
	if !w.logsRequests {
		return ""
	}
	return text
}

func (w *workload) haproxy() target {
	address, origin := w.next()
	tree, folder := rig.Path(".tools/haproxy"), w.b.TempDir()
	pair := kit.WriteFile(folder, "pair.pem", kit.ReadFile(w.cert)+kit.ReadFile(w.key))
	paths := kit.WriteFile(folder, "paths.map", "/small app\n"+w.forOtherRoutes("/NAME NAME\n"))
	const backend = "backend NAME\n http-reuse always\n server pod %s\n"
	config := kit.WriteFile(folder, "haproxy.cfg", strings.Join([]string{
		"global", " maxconn 4000",
		"defaults", " mode http", " option forwardfor", " timeout connect 5s", " timeout client 1m", " timeout server 1m",
		"frontend web", " bind " + address + w.ifTLS(" ssl alpn h2,http/1.1 crt "+pair),
		w.ifLogging(" log stdout format raw local0\n option httplog"),
		" http-request set-header X-Forwarded-Proto " + w.scheme,
		" use_backend %[path,map_beg(" + paths + ",app)]",
		strings.ReplaceAll(fmt.Sprintf(backend, w.backend), "NAME", "app"),
		w.forOtherRoutes(fmt.Sprintf(backend, w.backend)),
	}, "\n")+"\n")
	libraries := strings.Join(kit.Must(filepath.Glob(tree+"/usr/lib/*-linux-gnu")), ":")
	return w.start("HAProxy", origin,
		[]string{"env", "LD_LIBRARY_PATH=" + libraries, tree + "/usr/sbin/haproxy", "-db", "-f", config})
}
