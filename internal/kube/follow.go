package kube

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// retry is far shorter than an informer's, which reaches a minute and cannot be
// set. That is why Follow stands on the reflector under it.
var retry = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}

// A Follower is told of a set of objects and of each change to it, by one
// goroutine. It may keep the objects.
type Follower[P any] struct {
	// Namespace and Name narrow the set, unless empty.
	Namespace, Name string

	Trim    func(P) // if set, drops what need not be kept
	Replace func(all []P)
	Put     func(P)
	Delete  func(P)
	// State is given each failure to list or watch, and nil when a watch begins.
	State func(error)
}

// Follow runs until ctx ends, however often the API server is lost.
func (r Resource[T, P]) Follow(ctx context.Context, f Follower[P]) {
	ctx = klog.NewContext(ctx, logr.Discard()) // State tells of failures
	narrow := func(options *metav1.ListOptions) *metav1.ListOptions {
		if f.Name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.Name).String()
		}
		return options
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := r.request("GET", f.Namespace).VersionedParams(narrow(&options), r.parameters).Timeout(time.Minute).Do(ctx).Get()
			if err != nil && ctx.Err() == nil {
				f.State(r.explain(err, "list, watch", "", f.Namespace))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			changes, err := r.request("GET", f.Namespace).VersionedParams(narrow(&options), r.parameters).Watch(ctx)
			if reflect.TypeOf(changes) == reflect.TypeOf(watch.NewEmptyWatch()) {
				err = errors.New("the API server closed the connection, or did not answer") // the client reports none
			}
			// A server without streaming lists says so, and is then asked for a plain one.
			if ctx.Err() == nil && (options.SendInitialEvents == nil || !apierrors.IsInvalid(err)) {
				f.State(r.explain(err, "list, watch", "", f.Namespace))
			}
			return changes, err
		},
	}
	cache.NewReflectorWithOptions(source, P(new(T)), store[T, P]{f}, cache.ReflectorOptions{Name: r.plural, Backoff: new(retry)}).RunWithContext(ctx)
}

// store adapts a Follower to the reflector's untyped interface.
type store[T any, P Object[T]] struct{ f Follower[P] }

func (s store[T, P]) trim(item any) P {
	object := item.(P)
	object.SetManagedFields(nil)
	if s.f.Trim != nil {
		s.f.Trim(object)
	}
	return object
}

// Transformer trims objects as a streaming list delivers them.
func (s store[T, P]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.trim(item), nil }
}

func (s store[T, P]) Add(item any) error    { s.f.Put(s.trim(item)); return nil }
func (s store[T, P]) Update(item any) error { return s.Add(item) }
func (s store[T, P]) Delete(item any) error { s.f.Delete(item.(P)); return nil }
func (s store[T, P]) Resync() error         { return nil }

func (s store[T, P]) Replace(items []any, _ string) error {
	all := make([]P, len(items))
	for i, item := range items {
		all[i] = s.trim(item)
	}
	s.f.Replace(all)
	return nil
}
