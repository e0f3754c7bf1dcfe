package status

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/watch"
	"github.com/gateway/gateway/test/kit"
)

func TestAnEventIsRenewedWhileItsProblemLasts(t *testing.T) {
	var calls kit.Log
	listener := kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isThere := strings.Contains(calls.String(), "POST "+r.URL.Path+"\n")
		_, _ = fmt.Fprintln(&calls, r.Method, r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		if isThere {
			w.WriteHeader(http.StatusConflict)
			_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure",
				"reason": "AlreadyExists", "code": 409}`)
			return
		}
		_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Event"}`)
	}))
	client := kit.Must(kube.ConnectFile(kit.Kubeconfig(t, listener.Addr().String())))
	defer client.Close()

	r := New(slog.New(slog.DiscardHandler), nil, nil)
	r.renewEvery = 200 * time.Millisecond
	report := func(namespace string, reason routes.Reason) {
		key := routes.SourceKey{Kind: routes.KindService, Object: routes.Object{Namespace: namespace, Name: "app"}}
		r.Report(key, []routes.Outcome{{Source: routes.Source{SourceKey: key}, Reason: reason}})
	}
	report("broken", routes.ReasonBroken)
	report("mended", routes.ReasonBroken)
	report("mended", routes.ReasonAccepted)

	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() { r.Write(ctx, &watch.Source{}, client) })
	kit.Eventually(t, func() error {
		renewals := strings.Count(calls.String(), "PATCH /api/v1/namespaces/broken/")
		return kit.Differ("it was renewed twice", renewals >= 2, true)
	})
	kit.Omits(t, calls.String(), "mended")
}
