//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// startWithGlewlwyd runs the provider and two replicas.
func startWithGlewlwyd(t *testing.T, c *rig.Cluster, authMethod, refresh string) (*rig.Glewlwyd, *replicas) {
	p := rig.NewGlewlwyd(t, home, authMethod)
	p.AddAccount("ann", "ops", "staff")
	p.AddAccount("bob", "ops")
	c.Call("DELETE", sessionsPath, "") // the names are bound to the accounts of the last Glewlwyd
	r := &replicas{t: t, cluster: c, flags: append(p.Flags(),
		"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--session-refresh", refresh)}
	r.start()
	return p, r
}

func signedInAtGlewlwyd(t *testing.T, p *rig.Glewlwyd, user string) *kit.Browser {
	t.Helper()
	b := kit.NewBrowser(t)
	callback := p.Authorize(b, b.Get(home+"/admin", kit.Navigation...).Location(), user)
	kit.Equal(t, "who signed in", b.Follow(callback).Seen().User(), user)
	return b
}

func TestGlewlwyd(t *testing.T) {
	c := sessionCluster(t)
	const basic = "client_secret_basic"

	t.Run("a lost group takes effect, also the last one", func(t *testing.T) {
		p, r := startWithGlewlwyd(t, c, basic, "200ms")
		ann, bob := signedInAtGlewlwyd(t, p, "ann"), signedInAtGlewlwyd(t, p, "bob")
		p.SetGroups("ann", "staff")
		ann.Await(home+"/admin", http.StatusForbidden)
		kit.Equal(t, "ann's groups", ann.Get(home+"/").Seen().Header.Get("X-Forwarded-Groups"), "staff")
		bob.Get(home + "/admin").Want(http.StatusOK)
		p.SetGroups("bob")
		bob.Await(home+"/admin", http.StatusForbidden)
		wantSignedIn(bob)
		kit.Equal(t, "failed refreshes", r.refreshes("provider_unavailable"), 0)
	})

	t.Run("a revoked token or a deleted account ends the session", func(t *testing.T) {
		p, r := startWithGlewlwyd(t, c, basic, "200ms")
		ann, bob := signedInAtGlewlwyd(t, p, "ann"), signedInAtGlewlwyd(t, p, "bob")
		p.RevokeTokens(ann)
		awaitSignedOut(ann)
		keepUsing(t, bob, func() bool { return r.refreshes("ok") >= 2 })
		p.DeleteAccount("bob")
		awaitSignedOut(bob)
		kit.Equal(t, "refreshes taken for an outage", r.refreshes("provider_unavailable"), 0)
	})

	t.Run("our sign-out goes on to the provider", func(t *testing.T) {
		p, _ := startWithGlewlwyd(t, c, basic, "1h")
		ann, bob := signedInAtGlewlwyd(t, p, "ann"), signedInAtGlewlwyd(t, p, "bob")
		atProvider := ann.Get(home + "/_oauth/logout").Want(http.StatusSeeOther).Location()
		awaitSignedOut(ann)
		ann.Visit(p.EndSession(ann, atProvider)).Want(http.StatusOK, "You are signed out")
		wantSignedIn(bob)
	})

	t.Run("its back-channel logout ends one browser's session", func(t *testing.T) {
		p, _ := startWithGlewlwyd(t, c, basic, "1h") // so that no refresh can be what ends it
		first, second := signedInAtGlewlwyd(t, p, "ann"), signedInAtGlewlwyd(t, p, "ann")
		wantSignedIn(first)
		p.SignOut(first)
		awaitSignedOut(first)
		wantSignedIn(second)
	})

	t.Run("a client that may only post its secret refreshes on another replica", func(t *testing.T) {
		p, r := startWithGlewlwyd(t, c, "client_secret_post", "1s")
		atB := signedInAtGlewlwyd(t, p, "ann").Via("80", addressB)
		r.b.Await(func() error {
			atB.Get(home + "/admin").Want(http.StatusOK)
			refreshed := r.b.Metric(`gateway_session_refreshes_total{result="ok"`) > 0
			return kit.Differ("done", refreshed || t.Failed(), true)
		})
	})

	t.Run("it hands back a long state", func(t *testing.T) {
		p, _ := startWithGlewlwyd(t, c, basic, "1h")
		b := kit.NewBrowser(t)
		address := kit.Must(url.Parse(b.Get(home+"/", kit.Navigation...).Location()))
		query, state := address.Query(), strings.Repeat(rand.Text()+"-_", 50)+"=="
		query.Set("state", state)
		address.RawQuery = query.Encode()
		callback := kit.Must(url.Parse(p.Authorize(b, address.String(), "ann").Location()))
		kit.Equal(t, "the state", callback.Query().Get("state"), state)
	})
}
