//go:build e2e

package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// The defaults of a kubelet's probe, and the checks of a slow load balancer.
const (
	failureThreshold = 3
	balancerPeriod   = 10 * time.Second
)

// A node stands in for a kubelet and kube-proxy, for one pod of a Service with externalTrafficPolicy: Local.
type node struct {
	pod     *rig.Gateway
	address string
	// serving follows the readiness probe, as the endpoint's condition of that name does.
	serving, terminating atomic.Bool
	inRotation           atomic.Bool // at the balancer
}

// passesHealthCheck is kube-proxy's answer to the balancer. It counts only ready endpoints,
// and a terminating one is not.
func (n *node) passesHealthCheck() bool { return n.serving.Load() && !n.terminating.Load() }

// follow keeps a condition true until failureThreshold checks in a row have failed.
func follow(t *testing.T, condition *atomic.Bool, period time.Duration, check func() bool) {
	condition.Store(true)
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for failures, tick := 0, time.Tick(period); ; {
			select {
			case <-tick:
			case <-t.Context().Done():
				return
			}
			failures++
			if check() {
				failures = 0
			}
			condition.Store(failures < failureThreshold)
		}
	})
}

// lostInRollout ends one of two pods under load, and counts the requests that fail.
func lostInRollout(t *testing.T, probePath, delay string, probePeriod time.Duration) (lost int) {
	manifests := kit.WriteFile(t.TempDir(), "app.yaml", app(t, "site", "prefix: /", "auth: none"))
	b := kit.NewBrowser(t)
	var nodes [2]node
	for i := range nodes {
		n := &nodes[i]
		n.address = rig.PodIP() + ":8080"
		n.pod = serve(t, nil, "--manifests", manifests, "--listen", n.address, "--drain-delay", delay)
		follow(t, &n.serving, probePeriod, func() bool { return b.Get(n.pod.Admin+probePath).Status == http.StatusOK })
		follow(t, &n.inRotation, balancerPeriod, n.passesHealthCheck)
	}

	var stopped atomic.Bool
	nodes[0].terminating.Store(true)
	go func() {
		kit.Equal(t, "exit status", nodes[0].pod.Stop(), 0)
		stopped.Store(true)
	}()
	for turn, pace := 0, time.Tick(10*time.Millisecond); !stopped.Load() || nodes[0].inRotation.Load(); turn++ {
		<-pace
		n := &nodes[turn%2]
		if !n.inRotation.Load() {
			continue
		}
		// With no endpoint that is ready, kube-proxy uses one that is terminating but serving. With none, it drops.
		reply := b.Do(http.MethodPost, "http://"+n.address+"/", nil, "Host: apps.example.com")
		if !n.serving.Load() || reply.Status != http.StatusOK {
			lost++
		}
	}
	return lost
}

func TestARolloutLosesNothingBehindASlowBalancer(t *testing.T) {
	rendered := rig.Run(t, rig.HelmTemplate("--set", "url=https://apps.example.com,tls.external=true,existingSecret=s,"+
		"oidc.issuer=https://id.example.com,oidc.clientID=gateway,allow.anyone=true")...)
	kit.Contains(t, rendered, "externalTrafficPolicy: Local")
	path := setting(rendered, `(?s)readinessProbe:.*?path: (.*?),`)
	period := kit.Must(time.ParseDuration(setting(rendered, `(?s)readinessProbe:.*?periodSeconds: (\d+)`) + "s"))
	delay := setting(rendered, `--drain-delay=(.*)`)

	t.Run("as the chart sets it", func(t *testing.T) {
		t.Parallel()
		kit.Equal(t, "requests lost", lostInRollout(t, path, delay, period), 0)
	})
	t.Run("but not with a probe that fails at SIGTERM", func(t *testing.T) {
		t.Parallel()
		kit.Equal(t, "requests are lost", lostInRollout(t, "/readyz", delay, period) > 0, true)
	})
}
