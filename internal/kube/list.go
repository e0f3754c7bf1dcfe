package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	// listTimeout is the API server's own, by default.
	listTimeout = time.Minute
	// pageSize is also how many objects are worth a preview.
	pageSize = 500
)

// A kept is what a Follower keeps of an object. It passes through the reflector
// in the object's place, which calls none of its methods.
type kept[K any] struct {
	runtime.Object
	value K
}

// A lister reads lists as they arrive, so that one object at a time is whole in memory. It leaves paging
// to the server, which sends a list whole from its cache, but often reads later pages from etcd.
type lister[T any, P Object[T], K any] struct {
	follower *Follower[P, K]
	get      func(metav1.ListOptions) *rest.Request

	mu sync.Mutex // a reflector that has been stopped does not wait for its list
	// needsPages says that a list has broken off. On a slow link, a whole one might never arrive in time.
	needsPages bool
	unseen     []K // by a preview
	previews   errgroup.Group
}

func newLister[T any, P Object[T], K any](
	f *Follower[P, K], get func(metav1.ListOptions) *rest.Request,
) *lister[T, P, K] {
	l := &lister[T, P, K]{follower: f, get: get}
	l.previews.SetLimit(1)
	return l
}

// list returns a whole list, or fails. No preview outlasts it. It turns the pages itself: when one
// has expired, the reflector would ask again, and take the first page of that answer for all of it.
func (l *lister[T, P, K]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.endPreviews()
	all := &internalversion.List{}
	for options = l.adjusted(options); ; {
		if err := l.read(ctx, options, all); err != nil {
			return nil, err
		}
		if all.Continue == "" {
			return all, nil
		}
		options = metav1.ListOptions{Limit: pageSize, Continue: all.Continue}
	}
}

func (l *lister[T, P, K]) endPreviews() {
	l.unseen = nil
	_ = l.previews.Wait() // none can fail
}

func (l *lister[T, P, K]) adjusted(options metav1.ListOptions) metav1.ListOptions {
	if l.follower.Consistent {
		options.ResourceVersion = ""
	}
	if l.needsPages {
		options.Limit = pageSize
		if options.ResourceVersion == "0" {
			options.ResourceVersion = "1" // any version too, but the server ignores the limit for "0"
		}
	}
	if options.ResourceVersion != "" {
		// With a limit, the server would else answer with exactly that version, which may be too old to watch from.
		options.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	}
	return options
}

// read adds a page to a list.
func (l *lister[T, P, K]) read(ctx context.Context, options metav1.ListOptions, all *internalversion.List) error {
	// The reflector does the retries. After a restore from a backup, this version may not come for days.
	request := l.get(options).Timeout(listTimeout).MaxRetries(0)
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
		return fmt.Errorf("%w: %w", errHungUp, err)
	}
	if err != nil {
		return err
	}
	defer body.Close()
	all.ListMeta, err = decodeList(body, func(object *T) {
		value := l.follower.Keep(object)
		all.Items = append(all.Items, kept[K]{value: value})
		l.preview(value)
	})
	l.needsPages = l.needsPages || err != nil
	return err
}

// preview does not wait for the last one to end, or a slow build could use up the time for the list.
func (l *lister[T, P, K]) preview(value K) {
	if l.follower.Preview == nil {
		return
	}
	l.unseen = append(l.unseen, value)
	if len(l.unseen) < pageSize {
		return
	}
	some := l.unseen
	begun := l.previews.TryGo(func() error {
		l.follower.Preview(some)
		return nil
	})
	if begun {
		l.unseen = nil
	}
}
