//go:build bench

package bench

import (
	"net/http"
	"sync"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkProfile leaves a CPU profile of the proxy and the check in bin/cpu.pprof.
func BenchmarkProfile(b *testing.B) {
	w := newWorkload(b, "http", "/small", 1)
	proxy, check := w.gateway()
	var profiling sync.WaitGroup
	profiling.Go(func() {
		profile := kit.NewBrowser(b).Get("http://" + w.admin + "/debug/pprof/profile?seconds=24").Want(http.StatusOK).Body
		kit.WriteFile(rig.Path("bin"), "cpu.pprof", profile)
	})
	for range 4 {
		proxy.load(b)
		proxy.load(b)
		check.load(b)
	}
	profiling.Wait()
}
