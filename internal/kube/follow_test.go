package kube

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gateway/gateway/test/kit"
)

// followSecrets follows a server that answers lists so, and sends no event. It can no longer watch from version 6.
// The log has each call to the server, each failure, and the size of each whole list.
func followSecrets(t *testing.T, preview func([]string), answerList http.HandlerFunc) *kit.Log {
	log, listener := &kit.Log{}, kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(log, r.URL)
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		switch {
		case r.URL.Query().Has("watch") && r.URL.Query().Get("resourceVersion") == "6":
			w.WriteHeader(http.StatusGone)
		case r.URL.Query().Has("watch"):
			<-r.Context().Done()
		case strings.HasSuffix(r.URL.Path, "/secrets"):
			answerList(w, r)
		}
	}))
	client := kit.Must(ConnectFile(kit.Kubeconfig(t, listener.Addr().String())))
	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	t.Cleanup(func() {
		stop()
		following.Wait()
		client.Close()
	})
	following.Go(func() {
		Follow(ctx, client.Secrets, Follower[*corev1.Secret, string]{
			Keep:    func(s *corev1.Secret) string { return s.Name },
			Preview: preview,
			Replace: func(all []string) { _, _ = fmt.Fprintf(log, "replaced by %d\n", len(all)) },
			State:   func(err error) { _, _ = fmt.Fprintln(log, "state:", err) },
		})
	})
	return log
}

func TestAListComesFromTheServersCacheAndIsThenWatched(t *testing.T) {
	log := followSecrets(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(encode(runtime.ContentTypeProtobuf, secrets(0, 1200)))
	})
	log.Await(t, "replaced by 1200\n", "watch=true")
	kit.Contains(t, log.String(), "resourceVersion=0&", "resourceVersion=7&")
	kit.Omits(t, log.String(), "sendInitialEvents")
}

// pageFor returns one of the two pages of a list of 700.
func pageFor(r *http.Request) *corev1.SecretList {
	if r.URL.Query().Get("continue") == "rest" {
		return secrets(500, 700)
	}
	page := secrets(0, 500)
	page.Continue = "rest"
	return page
}

func TestAServerWithNoCacheIsReadPageByPage(t *testing.T) {
	asked := make(chan struct{})
	log := followSecrets(t, func([]string) { await(t, asked) }, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continue") {
			close(asked) // while the first page's preview is under way
		}
		_, _ = w.Write(encode(runtime.ContentTypeProtobuf, pageFor(r)))
	})
	log.Await(t, "replaced by 700\n")
	kit.Equal(t, "lists", strings.Count(log.String(), "replaced"), 1)
}

func TestAListInPagesIsNotHeldToAVersionThatIsTooOldToWatch(t *testing.T) {
	log := followSecrets(t, nil, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Get("resourceVersion") == "6" && query.Get("resourceVersionMatch") == "NotOlderThan" {
			_, _ = w.Write(encode(runtime.ContentTypeProtobuf, secrets(0, 3)))
			return
		}
		page := pageFor(r)
		page.ResourceVersion = "6"
		_, _ = w.Write(encode(runtime.ContentTypeProtobuf, page))
	})
	log.Await(t, "replaced by 700\n", "replaced by 3\n")
}

func TestAListThatBreaksOffReplacesNothingAndIsThenReadInPages(t *testing.T) {
	log := followSecrets(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Has("limit") && query.Get("resourceVersion") != "0" {
			_, _ = w.Write(encode(runtime.ContentTypeProtobuf, pageFor(r)))
			return
		}
		whole := encode(runtime.ContentTypeProtobuf, secrets(0, 700))
		_, _ = w.Write(whole[:len(whole)/2])
	})
	log.Await(t, "not a whole list", "replaced by 700\n")
	kit.Equal(t, "lists", strings.Count(log.String(), "replaced"), 1)
}

func await(t *testing.T, done chan struct{}) {
	select {
	case <-done:
	case <-t.Context().Done():
	}
}

func TestAListIsPreviewedAsItArrivesAndWaitsForNoPreview(t *testing.T) {
	// The list is more than the sockets' buffers hold, so it can be sent only while it is read.
	all := secrets(0, 4*pageSize)
	for i := range all.Items {
		all.Items[i].Data["key"] = make([]byte, 16<<10)
	}
	answer := encode(runtime.ContentTypeProtobuf, all)
	previewed, sent := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(previewed) })
	preview := func([]string) {
		begin()
		await(t, sent)
	}
	log := followSecrets(t, preview, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(answer[:len(answer)/3])
		await(t, previewed)
		_, _ = w.Write(answer[len(answer)/3:])
		close(sent)
	})
	log.Await(t, fmt.Sprintf("replaced by %d\n", len(all.Items)))
}
