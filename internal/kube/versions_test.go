package kube

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/test/kit"
)

// A policy that seemed absent for a moment would have its backend spoken to in clear.
func TestAWatchGoesOnWhenItsVersionIsReplaced(t *testing.T) {
	var upgraded atomic.Bool
	log, listener := &kit.Log{}, kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := "v1alpha3"
		if upgraded.Load() {
			version = "v1"
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !strings.HasSuffix(r.URL.Path, "/"+version+"/backendtlspolicies"):
			http.NotFound(w, r)
		case !r.URL.Query().Has("watch"):
			_, _ = fmt.Fprint(w, `{"kind": "BackendTLSPolicyList", "metadata": {"resourceVersion": "1"}, "items": []}`)
		default:
			_, _ = fmt.Fprintf(w, `{"type": "ADDED", "object": {"apiVersion": "gateway.networking.k8s.io/%[1]s",
				"kind": "BackendTLSPolicy", "metadata": {"name": "%[1]s", "resourceVersion": "2"},
				"spec": {"new-in-%[1]s": 1}}}`, version)
			if upgraded.Swap(true) {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}
	}))
	client := kit.Must(ConnectFile(kit.Kubeconfig(t, listener.Addr().String())))
	defer client.Close()
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	following.Go(func() {
		Follow(ctx, client.BackendTLSPolicies, Follower[*gatewayv1.BackendTLSPolicy, string]{
			Keep:    func(p *gatewayv1.BackendTLSPolicy) string { return fmt.Sprint(p.Name, UnreadFields(p)) },
			Replace: func([]string) {},
			Put:     func(seen string) { _, _ = fmt.Fprintln(log, seen) },
			State:   func(err error) { _, _ = fmt.Fprintln(log, "state:", err) },
		})
	})
	log.Await(t, "v1alpha3[spec.new-in-v1alpha3]", "v1[spec.new-in-v1]")
	kit.Equal(t, "failures", strings.Count(log.String(), "state:")-strings.Count(log.String(), "state: <nil>"), 0)
}
