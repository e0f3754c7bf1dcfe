package kube

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// retry is far shorter than an informer's, which reaches a minute and cannot be
// set. That is why Follow stands on the reflector under it.
var retry = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}

// absentPause is added to it for a kind that the cluster lacks, which may go on for ever.
const absentPause = 3 * time.Second

var errHungUp = errors.New("the API server closed the connection, or did not answer")

// A Follower is told of a set of objects and of each change to it, one call at a time.
// P is the pointer to the objects' type, and K what is kept of one.
type Follower[P, K any] struct {
	// Namespace, Name and the selectors in Fields and Labels narrow the set, unless empty.
	Namespace, Name, Fields, Labels string
	// Throttle, if set, paces the calls.
	Throttle *rate.Limiter
	// Consistent has each list read as it is now, and not from the server's cache, which may lag.
	Consistent bool

	// Keep is called as each object arrives, so that a long list is never whole in memory.
	Keep func(P) K
	// Preview, if set, is given parts of a long list while the rest arrives. Replace follows with all of it.
	Preview func(some []K)
	Replace func(all []K)
	Put     func(K)
	Delete  func(P)
	// State is given each failure to list or watch, and nil when a watch begins.
	State func(error)
}

// Follow runs until ctx ends, however often the API server is lost.
func Follow[T any, P Object[T], K any](ctx context.Context, r Resource[T, P], f Follower[P, K]) {
	ctx = klog.NewContext(ctx, logr.Discard()) // State tells of failures
	get := func(options metav1.ListOptions) *rest.Request {
		if f.Throttle != nil {
			_ = f.Throttle.Wait(ctx) // if ctx ends, so does the call
		}
		options.FieldSelector, options.LabelSelector = f.Fields, f.Labels
		if f.Name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.Name).String()
		}
		return r.request("GET", f.Namespace).VersionedParams(&options, r.parameters)
	}
	lists := newLister[T](&f, get)
	var last lastWatch
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			last.forget()
			objects, err := lists.list(ctx, options)
			if err != nil && ctx.Err() == nil {
				f.State(r.explain(err, "list, watch", "", f.Namespace))
			}
			if apierrors.IsNotFound(err) && r.group == gatewayv1.GroupName {
				select {
				case <-time.After(absentPause):
				case <-ctx.Done():
				}
			}
			return objects, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if last.brokeOff() {
				return nil, errBrokeOff
			}
			options.Watch = true
			began := time.Now()
			changes, err := get(options).Watch(ctx)
			if !apierrors.IsTooManyRequests(err) { // a list would only add to the server's load
				last.expect(began, options.TimeoutSeconds)
			}
			if reflect.TypeOf(changes) == reflect.TypeOf(watch.NewEmptyWatch()) {
				err = errHungUp // the client reports none
			}
			if ctx.Err() == nil {
				f.State(r.explain(err, "list, watch", "", f.Namespace))
			}
			return changes, err
		},
	}
	options := cache.ReflectorOptions{Name: r.plural, Backoff: new(retry)}
	reflector := cache.NewReflectorWithOptions(listsFirst{source}, P(new(T)), adapter[P, K]{f}, options)
	r.heartbeat.whileAnswering(ctx, reflector.RunWithContext, f.State)
}

var errBrokeOff = errors.New("the last watch broke off")

// A lastWatch says whether a watch may go on from where the last one stopped. It may only if that one ran for its
// full time. Otherwise the server may have come back from a backup, in which versions are given out a second time,
// and it would take a watch from any of them without a word.
type lastWatch struct{ due atomic.Pointer[time.Time] }

func (w *lastWatch) forget() { w.due.Store(nil) }

func (w *lastWatch) expect(began time.Time, seconds *int64) {
	const slack = time.Second // for the server's clock
	w.due.Store(new(began.Add(time.Duration(*seconds)*time.Second - slack)))
}

func (w *lastWatch) brokeOff() bool {
	due := w.due.Load()
	return due != nil && time.Now().Before(*due)
}

// listsFirst turns off the reflector's WatchList, in which the first objects come as
// events of a watch. Those cost more than a list, and none could be previewed.
type listsFirst struct{ *cache.ListWatch }

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }

// adapter gives a Follower the reflector's untyped interface.
type adapter[P, K any] struct{ f Follower[P, K] }

func (a adapter[P, K]) Add(item any) error {
	a.f.Put(a.f.Keep(item.(P)))
	return nil
}

func (a adapter[P, K]) Update(item any) error { return a.Add(item) }

func (a adapter[P, K]) Delete(item any) error {
	a.f.Delete(item.(P))
	return nil
}

func (a adapter[P, K]) Resync() error { return nil }

func (a adapter[P, K]) Replace(items []any, _ string) error {
	all := make([]K, len(items))
	for i, item := range items {
		all[i] = item.(kept[K]).value
	}
	a.f.Replace(all)
	return nil
}
