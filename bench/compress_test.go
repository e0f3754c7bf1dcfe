//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// compressionRounds are few, since a request's cost here is nearly all the encoder's, which varies little.
const compressionRounds = 2

// BenchmarkCompression has each program compress a page of 100 KB, which is the start of Go's specification.
func BenchmarkCompression(b *testing.B) {
	root := strings.TrimSpace(rig.Run(b, "go", "env", "GOROOT"))
	page := kit.ReadFile(filepath.Join(root, "doc/go_spec.html"))[:100_000]
	w := &workload{b: b, scheme: "http", path: "/page", lastPort: 8000, cookies: []string{"none=none"}}
	w.backend = rig.PodIP() + ":8080"
	folder := filepath.Dir(kit.WriteFile(b.TempDir(), "page", page))
	rig.Start(b, onLoadCore(rig.Nginx(b, fmt.Sprintf(
		"server { listen %s backlog=4096; default_type text/html; root %s; sendfile on; }", w.backend, folder))...)...).
		AwaitPort(w.backend)

	gateway := w.compressingGateway()
	targets := []target{
		accepting(w.gzippingNginx(4), "gzip"), // the level whose size is nearest to the gateway's
		accepting(w.gzippingNginx(1), "gzip"),
		accepting(gateway, "gzip"), accepting(gateway, "zstd"), accepting(gateway, "br"),
		accepting(w.compressingTraefik(), "gzip"),
	}
	cpuMicros := make([]float64, len(targets))
	for range compressionRounds {
		for i, t := range targets {
			measured := t.load(b).cpuMicros
			cpuMicros[i] = min(measured, cmp.Or(cpuMicros[i], measured))
		}
	}
	report("\n%s\n| Program | Bytes | CPU µs per request | Relative CPU | Peak MB |\n|---|--:|--:|--:|--:|", b.Name())
	for i, t := range targets {
		reply := kit.NewBrowser(b).Get(t.url, t.headers...).Want(http.StatusOK)
		kit.Equal(b, t.name+" compresses", reply.Decoded() == page && len(reply.Body) < len(page)/2, true)
		report("| %s | %d | %.0f | %.2f | %.0f |", t.name, len(reply.Body), cpuMicros[i], cpuMicros[i]/cpuMicros[0],
			peakMB(t.processes...))
	}
	// An answer that went out plain would have flattered the gateway.
	scrape := kit.NewBrowser(b).Get("http://" + w.admin + "/metrics").Body
	for _, result := range []string{"no_memory", "cross_origin"} {
		kit.Equal(b, result, kit.Metric(scrape, fmt.Sprintf("gateway_compression_total{result=%q}", result)), 0)
	}
}

func accepting(t target, coding string) target {
	t.name += ", " + coding
	t.headers = slices.Concat(t.headers, []string{"Accept-Encoding: " + coding}) // wrk sends the last line of a name
	return t
}

func (w *workload) compressingGateway() target {
	address, origin := w.next()
	w.admin, _ = w.next()
	routes := kit.WriteFile(w.b.TempDir(), "routes.yaml",
		kit.Service("app", "prefix: /", "auth: none", "compress: true")+kit.Endpoints("app", w.backend))
	t := w.start("gateway", origin, []string{
		binary, "serve", "--url", origin, "--manifests", routes, "--listen", address, "--admin-listen", w.admin,
	})
	t.processes[0].AwaitStatus("http://"+w.admin+"/readyz", http.StatusOK)
	return t
}

func (w *workload) gzippingNginx(level int) target {
	address, origin := w.next()
	return w.start(fmt.Sprint("nginx at level ", level), origin, rig.Nginx(w.b, fmt.Sprintf(`
		upstream app { server %s; keepalive 256; keepalive_requests 100000000; }
		server {
			listen %s; gzip on; gzip_vary on; gzip_comp_level %d;
			proxy_http_version 1.1; proxy_set_header Connection "";
			proxy_buffers 16 64k; proxy_max_temp_file_size 0;
			location / { proxy_pass http://app; }
		}`, w.backend, address, level)))
}

func (w *workload) compressingTraefik() target {
	address, origin := w.next()
	t := w.start("Traefik", origin, rig.Traefik(w.b, "traefik", fmt.Sprintf(`{http: {
 middlewares: {compress: {compress: {}}},
 routers: {app: {rule: "PathPrefix(%s)", service: app, middlewares: [compress]}},
 services: {app: {loadBalancer: {servers: [{url: "http://%s"}]}}}}}`, "`/`", w.backend),
		"--entrypoints.web.address="+address, "--serverstransport.maxidleconnsperhost=256"))
	t.processes[0].AwaitStatus(t.url, http.StatusOK)
	return t
}
