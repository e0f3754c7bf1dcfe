//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestSignOutAcrossReplicas(t *testing.T) {
	c := sessionCluster(t)
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, BackChannel: home})

	t.Run("a session works everywhere at once, and across restarts", func(t *testing.T) {
		r := startReplicas(t, c, p)
		var b *kit.Browser
		for range 5 {
			b = kit.NewBrowser(t)
			for reply := b.Submit(b.Visit(home+"/"), "login", "admin"); reply.Location() != home+"/"; {
				reply = b.Get(reply.Location())
			}
			b.Via("80", addressB).Get(home + "/").Want(http.StatusOK)
		}
		kit.Omits(t, c.Get(sessionsPath), "eyJ", "staff", "example.test")
		r.restart()
		wantSignedIn(b)
	})

	t.Run("sign-out ends it on every host and replica, and at the provider", func(t *testing.T) {
		startReplicas(t, c, p)
		b := signedIn(t, "admin")
		b.Visit(wiki + "/").Want(http.StatusOK)
		atB := b.Via("80", addressB)
		copied, socket := b.Cookies(home), atB.Socket(wiki+"/ws")
		stream := kit.Must(atB.Client.Get(home + "/events")) //nolint:bodyclose // on the next line
		defer stream.Body.Close()

		atHome := b.Get(wiki + "/_oauth/logout").Want(http.StatusSeeOther).Location()
		// For an app that holds its own host's cookie.
		kit.Omits(t, atHome+kit.NewBrowser(t).Get(atHome).Location(), "id_token_hint")
		next := b.Get(atHome).Want(http.StatusSeeOther)
		kit.Contains(t, next.Location(), p.Issuer, "id_token_hint=eyJ")
		kit.AwaitClose(t, socket)
		_, err := io.ReadAll(stream.Body)
		kit.Equal(t, "the end of an event stream", err, io.ErrUnexpectedEOF)
		for _, at := range both(kit.NewBrowser(t)) {
			at.Get(home+"/", copied).Want(http.StatusSeeOther)
		}
		b.Follow(b.Submit(b.Follow(next), "logout", "yes")).Want(http.StatusOK, "You are signed out")
		b.Visit(wiki+"/").Want(http.StatusOK, `name="login"`)
	})

	t.Run("back-channel logout", func(t *testing.T) {
		r := startReplicas(t, c, p)
		first, second, third := signedIn(t, "admin"), signedIn(t, "admin"), signedIn(t, "admin")
		viewer := signedIn(t, "viewer")
		// The provider itself sends a token with this browser's sid.
		first.Follow(first.Submit(first.Visit(p.Issuer+"/session/end"), "logout", "yes")).Want(http.StatusOK)
		awaitSignedOut(first)
		wantSignedIn(second)

		post := func(audience string) kit.Reply {
			token := p.Sign(rig.Claims{
				"sub":    "admin",
				"aud":    audience,
				"jti":    rand.Text(),
				"events": rig.Claims{"http://schemas.openid.net/event/backchannel-logout": rig.Claims{}},
			})
			form := url.Values{"logout_token": {token}}.Encode()
			return kit.NewBrowser(t).Do("POST", home+"/_oauth/backchannel-logout", strings.NewReader(form),
				"Content-Type: application/x-www-form-urlencoded")
		}
		post("another").Want(http.StatusBadRequest)
		wantSignedIn(second)
		post(rig.ClientID).Want(http.StatusOK)
		awaitSignedOut(second)
		r.restart()
		awaitSignedOut(third)
		wantSignedIn(viewer)
	})

	t.Run("an operator lists and revokes", func(t *testing.T) {
		startReplicas(t, c, p)
		admin, viewer := signedIn(t, "admin"), signedIn(t, "viewer")
		socket := admin.Socket(home + "/ws")
		sessions := func(words ...string) []string {
			return append([]string{"KUBECONFIG=" + c.Kubeconfig, binary, "sessions"}, words...)
		}
		var listed []struct{ User string }
		kit.Check(json.Unmarshal([]byte(rig.Run(t, sessions("list", "-o", "json")...)), &listed))
		kit.Equal(t, "listed", fmt.Sprint(listed), "[{admin} {viewer}]")
		kit.Contains(t, rig.Start(t, sessions("revoke", "--user", "admni")...).Failure(), "no such session")
		kit.Contains(t, rig.Run(t, sessions("revoke", "--user", "admin")...), "revoked 1 session")
		kit.AwaitClose(t, socket)
		awaitSignedOut(admin)
		wantSignedIn(viewer)
	})

	t.Run("expired records are collected", func(t *testing.T) {
		startReplicas(t, c, p, "--session-lifetime", "2s")
		b := signInBriefly(t, func() error { return kit.Lacks(c.Get(sessionsPath), `"user":"admin"`) })
		awaitSignedOut(b)
		kit.Eventually(t, func() error { return kit.Lacks(c.Get(onlySessions), `"items":[]`) })
		kit.Contains(t, c.Get(onlyPeople), `\"name\":\"admin\"`)
	})

	t.Run("cookie secrets rotate one replica at a time", func(t *testing.T) {
		k1, k2 := rig.CookieSecret, strings.Repeat("2", 32)
		var gateways []*rig.Gateway
		folders := []string{t.TempDir(), t.TempDir()}
		for i, address := range []string{"127.0.0.1:80", addressB} {
			gateways = append(gateways, serve(t, p,
				"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes", "--listen", address,
				"--cookie-secret-file", kit.WriteFile(folders[i], "keys", k1)))
		}
		early := signedIn(t, "admin")
		var late *kit.Browser
		for step, keys := range []string{k1 + "\n" + k2, k2 + "\n" + k1, k2} {
			for i, g := range gateways {
				kit.WriteFile(folders[i], "keys", keys)
				g.Await(func() error {
					return kit.Differ("changes", strings.Count(g.Log.String(), "secrets have changed"), step+1)
				})
				if step < 2 {
					late = signedIn(t, "viewer")
					wantSignedIn(early)
				}
				wantSignedIn(late)
			}
		}
		awaitSignedOut(early)
	})
}

func TestSignOutAtTheProviderOverHTTPSOnTwoReplicas(t *testing.T) {
	const public, secureWiki = "https://apps.example.com", "https://wiki.apps.example.com"
	c, folder := sessionCluster(t), t.TempDir()
	p := rig.NewProvider(t, rig.ProviderOptions{Issuer: "https://id.example.com:5556", Homes: []string{public}})
	kit.Serve(t, kit.Issue("provider", "id.example.com").Secure(kit.Listen(t, "127.0.0.1:5556")), p)
	certificate := kit.Issue("site", "apps.example.com", "*.apps.example.com")
	flags := append(certificate.Flags(folder),
		"--url", public, "--listen", "off", "--oidc-ca-file", kit.WriteFile(folder, "ca.crt", kit.CA().PEM),
		"--kubeconfig", c.Kubeconfig, "--session-store", "kubernetes")
	addresses := []string{rig.PodIP() + ":443", rig.PodIP() + ":443"}
	var gateways []*rig.Gateway
	for _, address := range addresses {
		gateways = append(gateways, serve(t, p, append(flags, "--tls-listen", address)...))
	}
	// Each request goes to the other replica than the last.
	var turn atomic.Int64
	front := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", addresses[turn.Add(1)%2]
		},
		Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	kit.Serve(t, certificate.Secure(kit.Listen(t, "127.0.0.1:443")), front)

	b := newChromium(t).open(secureWiki + "/").signIn("admin").shows(`"Backend":"wiki"`)
	second := b.another().open(public + "/_oauth/apps").shows("Signed in as admin")
	kit.Equal(t, "sessions", strings.Count(c.Get(onlySessions), `"sealed"`), 1)
	second.front().click("header button").awaitValue("location.origin", p.Issuer).
		click("button[name=logout]").shows("You are signed out")
	kit.Equal(t, "sessions afterwards", strings.Count(c.Get(onlySessions), `"sealed"`), 0)
	for range addresses {
		b.front().open(secureWiki+"/").awaitValue("location.origin + document.forms[0].innerHTML", p.Issuer, `name="login"`)
	}
	for _, g := range gateways {
		kit.Omits(t, g.Log.String(), "level=WARN", "level=ERROR")
	}
}
