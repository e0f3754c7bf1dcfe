//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestWhatValkeyCannotStoreIsNotReportedAsDone(t *testing.T) {
	v := rig.NewValkey(t)
	store := valkeyStore(v)
	r := storeContract{store, newProvider(t)}.start(t)
	b := signedIn(t, "admin")
	token := bearer(b.MintToken(home))
	var id string
	for line := range strings.Lines(rig.Run(t, "valkey-cli", "-h", v.IP, "ZRANGE", "gateway:sessions", "0", "-1")) {
		if strings.Contains(line, ".") {
			id = strings.TrimSpace(line)
		}
	}
	endInPortal := func(status int) {
		t.Helper()
		b.Do(http.MethodPost, home+"/_oauth/apps/end", strings.NewReader("value="+id),
			"Content-Type: application/x-www-form-urlencoded", "Sec-Fetch-Site: same-origin").Want(status)
	}

	v.Do("CONFIG", "SET", "maxmemory", 1)
	kit.Contains(t, operate(t, store.flags, "users", "block", "admin").Failure(), "raise the server's maxmemory")
	v.Do("CONFIG", "SET", "maxmemory", 0)

	wantSignedIn(b)
	store.kill()
	r.a.AwaitMetric(sessionsUp, 0)
	b.Get(home + "/").Want(http.StatusOK)
	endInPortal(http.StatusServiceUnavailable)

	store.back()
	r.a.AwaitMetric(sessionsUp, 1)
	kit.NewBrowser(t).Get(home+"/", token).Want(http.StatusOK)
	endInPortal(http.StatusSeeOther)
	kit.NewBrowser(t).Get(home+"/", token).Want(http.StatusUnauthorized)
}
