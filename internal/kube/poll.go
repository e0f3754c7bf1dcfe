package kube

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const pollInterval = 2 * time.Second

// FollowOrPoll is Follow for one object by its Name. If that may not be listed, it is read again and
// again instead. A Role can let its own Namespace be read, but only a ClusterRole can let it be listed.
func FollowOrPoll[T any, P Object[T], K any](ctx context.Context, r Resource[T, P], f Follower[P, K]) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	watching := f
	watching.State = func(err error) {
		if apierrors.IsForbidden(err) {
			stop()
		} else {
			f.State(err)
		}
	}
	Follow(following, r, watching)
	for pause := time.Duration(0); ; pause = pollInterval {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		object, err := r.call(ctx, r.request("GET", f.Namespace).Name(f.Name), "get", "", cmp.Or(f.Namespace, f.Name))
		switch {
		case err == nil:
			f.Replace([]K{f.Keep(object)})
		case apierrors.IsNotFound(err):
			f.Replace(nil)
			err = nil
		}
		if ctx.Err() == nil {
			f.State(err)
		}
	}
}
