package status

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
)

const (
	eventsPerSecond = 20
	// renewEvery is well within the hour for which a cluster keeps an Event after its last write.
	renewEvery = 20 * time.Minute
)

// apiVersions has the kinds that are not of Gateway API.
var apiVersions = map[string]string{
	routes.KindService: "v1", routes.KindNamespace: "v1",
	routes.KindIngress: "networking.k8s.io/v1", routes.KindIngressClass: "networking.k8s.io/v1",
}

func (r *Reporter) writeEvents(ctx context.Context, cluster string, client *kube.Client) {
	limit := rate.NewLimiter(eventsPerSecond, eventsPerSecond)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	renewing.Go(func() { r.renewEvents(ctx, cluster) })
	r.eventsOf(cluster).work(ctx, func(problem routes.Outcome) bool {
		if limit.Wait(ctx) != nil {
			return false
		}
		if !r.stands(problem) {
			return true
		}
		err := writeEvent(ctx, client, eventFor(problem))
		_, answered := errors.AsType[*apierrors.StatusError](err)
		switch {
		case err == nil, kube.IsNamespaceDeleted(err): // the object is going too
		case !answered || apierrors.IsTooManyRequests(err):
			return false
		default:
			r.log.Warn("an Event could not be written", "object", problem.Source.String(), "error", err)
		}
		return true
	})
}

func (r *Reporter) renewEvents(ctx context.Context, cluster string) {
	events := r.eventsOf(cluster)
	for tick := time.Tick(r.renewEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		for key, problems := range r.problems {
			for _, problem := range problems {
				if key.Cluster == cluster {
					events.add(problem)
				}
			}
		}
		r.mu.Unlock()
	}
}

// writeEvent renews the Event if it is there already.
func writeEvent(ctx context.Context, client *kube.Client, event *corev1.Event) error {
	_, err := client.Events.Create(ctx, event)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	patch := fmt.Appendf(nil, `{"lastTimestamp": %q}`, event.LastTimestamp.UTC().Format(time.RFC3339))
	err = client.Events.Patch(ctx, event.Namespace, event.Name, "", patch)
	if apierrors.IsForbidden(err) {
		return nil // under a role that can only create, it is made again once it has expired
	}
	return err
}

// stands reports whether a problem has not been put right meanwhile.
func (r *Reporter) stands(problem routes.Outcome) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.problems[problem.Source.SourceKey], problem)
}

// eventFor names the Event after the problem, so that replicas and restarts
// write it once between them.
func eventFor(problem routes.Outcome) *corev1.Event {
	source, now := &problem.Source, metav1.Now()
	sum := sha256.Sum256([]byte(source.UID + string(problem.Reason) + problem.Message))
	namespace := source.Namespace
	if source.Kind == routes.KindNamespace {
		namespace = source.Name // beside those of the routes that it closes, and where a Role can grant the write
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("gateway.%x", sum[:12]),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: cmp.Or(apiVersions[source.Kind], gatewayv1.GroupVersion.String()),
			Kind:       source.Kind,
			Namespace:  namespace,
			Name:       source.Name,
			UID:        types.UID(source.UID),
		},
		Type:           corev1.EventTypeWarning,
		Reason:         string(problem.Reason),
		Message:        fmt.Sprintf("%.1000s", problem.Message),
		Source:         corev1.EventSource{Component: "gateway"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}
