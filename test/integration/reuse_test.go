package integration

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// One request's memory goes to another. With the race detector, this also finds a goroutine that reads it late.
func TestARequestHasNothingOfAnother(t *testing.T) {
	t.Parallel()
	// It answers at about the time of the first check of access, so that the two cross.
	slow := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(99 * time.Millisecond)
		kit.Echo("slow")(w, r)
	}))
	const optional = "auth: optional"
	s := start(t, app(t, "quick", "prefix: /quick", optional)+appAt("slow", slow, "prefix: /slow", optional)+
		app(t, "streams", "prefix: /streams", optional, "backend-protocol: h2c")+
		app(t, "limited", "prefix: /limited", optional, "rate-limit: 1000/s"))
	browsers := map[string]*kit.Browser{"admin": s.signedIn("admin"), "viewer": s.signedIn("viewer"), "": s.browser()}

	var all sync.WaitGroup
	defer all.Wait()
	for user, b := range browsers {
		for client := range 8 {
			all.Go(func() {
				for round := range 8 {
					for _, path := range []string{"/quick", "/slow", "/quick", "/streams", "/limited"} {
						mark := fmt.Sprint("X-Mark-", len(user), "-", client, "-", round)
						method, body := http.MethodGet, io.Reader(nil)
						if (client+round)%4 == 0 {
							method, body = http.MethodPost, strings.NewReader(mark)
						}
						seen := b.Do(method, s.home+path+"?"+mark, body, mark+": "+path).Want(http.StatusOK).Seen()
						kit.Equal(t, "user", seen.User(), user)
						kit.Equal(t, "target", seen.Target, path+"?"+mark)
						kit.Equal(t, "marks", marksIn(seen.Header), mark+": "+path)
					}
				}
			})
		}
	}
}

func marksIn(header http.Header) (lines string) {
	for name, values := range header {
		if strings.HasPrefix(name, "X-Mark-") {
			lines += name + ": " + strings.Join(values, ", ")
		}
	}
	return lines
}
