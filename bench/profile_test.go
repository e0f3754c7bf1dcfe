//go:build bench

package bench

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkProfile leaves a CPU profile in bin/cpu.pprof, of the check and of the proxy on each version of HTTP.
func BenchmarkProfile(b *testing.B) {
	w := newWorkload(b, "https", "/small", 1)
	w.logsRequests = true
	get, check := w.gateway()
	post, overHTTP1 := get, get
	post.h2loadFlags = append(slices.Clone(get.h2loadFlags), "-d", smallBody(b))
	overHTTP1.h2loadFlags = []string{"--h1", "-c", connections, "-D", roundLength.String()}

	var profiling sync.WaitGroup
	profiling.Go(func() {
		profile := kit.NewBrowser(b).Get("http://" + w.admin + "/debug/pprof/profile?seconds=24").Want(http.StatusOK).Body
		kit.WriteFile(rig.Path("bin"), "cpu.pprof", profile)
	})
	for range 3 {
		for _, t := range []target{get, post, overHTTP1, check} {
			t.load(b)
		}
	}
	profiling.Wait()
}
