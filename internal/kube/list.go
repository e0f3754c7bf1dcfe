package kube

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

const (
	// listTimeout is the API server's own, by default.
	listTimeout = time.Minute
	// minPreview is how many objects are worth a preview.
	minPreview = 500
)

// A kept is what a Follower keeps of an object. It passes through the reflector
// in the object's place, which calls none of its methods.
type kept[K any] struct {
	runtime.Object
	value K
}

// list reads the answer as it arrives, so that one object at a time is whole in memory. To insist on pages
// would bound that too, but the server often reads those from etcd, at several times the cost of its cache.
func list[T any, P Object[T], K any](
	ctx context.Context, get *rest.Request, f *Follower[P, K],
) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := get.Timeout(listTimeout).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()

	var previews errgroup.Group
	previews.SetLimit(1)
	defer previews.Wait() //nolint:errcheck // a preview cannot fail
	var unseen []K
	all := &internalversion.List{}
	all.ListMeta, err = decodeList(body, func(object *T) {
		value := f.Keep(object)
		all.Items = append(all.Items, kept[K]{value: value})
		if f.Preview == nil {
			return
		}
		unseen = append(unseen, value)
		// Reading waits for no preview, or a slow build could use up the server's patience.
		if len(unseen) >= minPreview && previews.TryGo(f.previewOf(unseen)) {
			unseen = nil
		}
	})
	return all, err
}

func (f *Follower[P, K]) previewOf(some []K) func() error {
	return func() error {
		f.Preview(some)
		return nil
	}
}
