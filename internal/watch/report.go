package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/routes"
)

const (
	eventsPerSecond = 20
	writeRetry      = 2 * time.Second
)

func (w *Watcher) measure(state *State) {
	problems := map[metrics.ProblemKind]int{}
	for _, problem := range state.Problems {
		problems[metrics.ProblemKind{Cluster: problem.Source.Cluster, Reason: string(problem.Reason)}]++
	}
	counts := map[string]int{}
	for _, route := range state.Table.Routes {
		counts[route.Source.Cluster]++
	}
	expiries := map[string]time.Time{}
	for host, certificate := range state.Table.Certificates() {
		expiries[host] = certificate.Pair.Leaf.NotAfter
	}
	w.Metrics.SetTable(counts, problems, expiries)
}

// report logs each problem, and has an Event written, when it first appears.
func (w *Watcher) report(state *State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := make(map[routes.Problem]bool, len(state.Problems))
	for _, problem := range state.Problems {
		v := w.inventories[problem.Source.Cluster]
		if !w.reported[problem] {
			if v == nil || v.cluster.mayResolve(key{problem.Source.Kind, problem.Source.Object}) {
				continue
			}
			w.Log.Warn("route problem", "object", problem.Source.String(), "reason", string(problem.Reason), "problem", problem.Message)
			if v.cluster != nil && !w.ReadOnly {
				v.cluster.unwritten[problem] = true
				v.cluster.eventsDue.send()
			}
		}
		current[problem] = true
	}
	for problem := range w.reported {
		if v := w.inventories[problem.Source.Cluster]; !current[problem] && v != nil && v.cluster != nil {
			delete(v.cluster.unwritten, problem)
		}
	}
	w.reported = current
}

func (c *cluster) writeEvents(ctx context.Context) {
	limit := rate.NewLimiter(eventsPerSecond, eventsPerSecond)
	repeat(ctx, c.eventsDue, func() (done bool) {
		for problem, found := c.nextUnwritten(); found && limit.Wait(ctx) == nil; problem, found = c.nextUnwritten() {
			_, err := c.client.Events.Create(ctx, eventFor(problem))
			if _, refused := err.(apierrors.APIStatus); err != nil && !refused && !apierrors.IsForbidden(err) || apierrors.IsTooManyRequests(err) {
				return false
			}
			if err != nil && !apierrors.IsAlreadyExists(err) {
				c.log.Warn("an Event could not be written", "object", problem.Source.String(), "error", err)
			}
			c.watcher.mu.Lock()
			delete(c.unwritten, problem)
			c.watcher.mu.Unlock()
		}
		return true
	})
}

func (c *cluster) nextUnwritten() (routes.Problem, bool) {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	for problem := range c.unwritten {
		return problem, true
	}
	return routes.Problem{}, false
}

// repeat does some work each time that it is due, and again soon if it was not done.
func repeat(ctx context.Context, due signal, work func() (done bool)) {
	for {
		var retry <-chan time.Time
		next := due
		if !work() {
			retry, next = time.After(writeRetry), nil
		}
		select {
		case <-next:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// eventFor names the Event after the problem, so that replicas and restarts
// write it once between them.
func eventFor(p routes.Problem) *corev1.Event {
	version, now := "v1", metav1.Now()
	if p.Source.Kind == routes.KindIngress {
		version = "networking.k8s.io/v1"
	}
	sum := sha256.Sum256([]byte(p.Source.UID + string(p.Reason) + p.Message))
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Source.Namespace, Name: fmt.Sprintf("gateway.%x", sum[:12])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: version, Kind: p.Source.Kind, Namespace: p.Source.Namespace, Name: p.Source.Name, UID: types.UID(p.Source.UID),
		},
		Type: corev1.EventTypeWarning, Reason: string(p.Reason), Message: fmt.Sprintf("%.1000s", p.Message),
		Source: corev1.EventSource{Component: "gateway"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}
