package kube

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Pages grow, as each costs the server a look at all that is left. Those of bulky objects do not, to save memory.
const (
	firstPageSize = 500
	maxPageSize   = 6000
)

// A kept is what a Follower keeps of an object. It passes through the reflector
// in the object's place, which calls none of its methods.
type kept[K any] struct {
	runtime.Object
	value K
}

// listInPages is for an API server that cannot stream a list. The reflector's own
// paging would have every object whole in memory at once.
func listInPages[P, K any](
	ctx context.Context, notOlderThan string, isBulky bool, get func(metav1.ListOptions) *rest.Request, f *Follower[P, K],
) (runtime.Object, error) {
	var previewing sync.WaitGroup
	defer previewing.Wait()
	all := &internalversion.List{}
	options := metav1.ListOptions{Limit: firstPageSize}
	if notOlderThan != "" {
		// Both mean any version, from the server's cache. But it ignores the limit for "0".
		options.ResourceVersion = cmp.Or(strings.TrimLeft(notOlderThan, "0"), "1")
		options.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	}
	for {
		page, err := get(options).Timeout(time.Minute).Do(ctx).Get()
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		var values []K
		err = meta.EachListItem(page, func(object runtime.Object) error {
			value := f.Keep(object.(P))
			values = append(values, value)
			all.Items = append(all.Items, kept[K]{value: value})
			return nil
		})
		all.ResourceVersion = position.GetResourceVersion()
		limit := min(max(firstPageSize, len(all.Items)), maxPageSize)
		if isBulky {
			limit = firstPageSize
		}
		options = metav1.ListOptions{Limit: int64(limit), Continue: position.GetContinue()}
		if err != nil || options.Continue == "" {
			return all, err
		}
		if f.Preview != nil {
			previewing.Wait()
			previewing.Go(func() { f.Preview(values) })
		}
	}
}
