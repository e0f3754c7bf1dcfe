package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestSignOutEndsCopiesAndStreams(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	b, bystander := s.signedIn("admin"), s.signedIn("admin")
	copied, socket, kept := b.Cookies(s.home), b.Socket(s.home+"/ws"), bystander.Socket(s.home+"/ws")

	for _, site := range []string{"cross-site", "same-site"} {
		b.Visit(s.home+"/_oauth/logout", "Sec-Fetch-Site: "+site).Want(http.StatusOK, "Sign out?")
		b.Do("POST", s.home+"/_oauth/logout", nil, "Sec-Fetch-Site: "+site).Want(http.StatusForbidden)
	}
	b.Get(s.home + "/").Want(http.StatusOK)

	b.Follow(b.Submit(b.Visit(s.home+"/_oauth/logout", "Sec-Fetch-Site: cross-site"), "", "")).
		Want(http.StatusOK, "You are signed out")
	s.browser().Get(s.home+"/", copied).Want(http.StatusSeeOther)
	kit.AwaitClose(t, socket)
	kit.Equal(t, "another session's socket", kit.Ping(kept), nil)
}

func TestStreamsCloseWhenAccessIsLost(t *testing.T) {
	t.Parallel()
	address := backend(t, kit.Echo("site"))
	s := start(t, appAt("site", address, "prefix: /"))
	admin, viewer := s.signedIn("admin").Socket(s.home+"/ws"), s.signedIn("viewer").Socket(s.home+"/ws")
	s.apply(appAt("site", address, "prefix: /", "allow-groups: ops"))
	kit.AwaitClose(t, viewer)
	kit.Equal(t, "an admitted user's socket", kit.Ping(admin), nil)

	brief := start(t, appAt("site", address, "prefix: /"), "--session-lifetime", "2s")
	b := brief.signedIn("admin")
	kit.Contains(t, b.Get(brief.home+"/events").Body, "unexpected EOF")
	b.Get(brief.home + "/").Want(http.StatusSeeOther)
}

func TestCookieSecretsRotateFromAFile(t *testing.T) {
	t.Parallel()
	folder, newer := t.TempDir(), strings.Repeat("n", 32)
	s := start(t, app(t, "site", "prefix: /"),
		"--cookie-secret-file", kit.WriteFile(folder, "keys", "\ufeff"+cookieSecret+"\r\n"))
	early := s.signedIn("admin")
	kit.WriteFile(folder, "keys", "short")
	s.log.Await(t, "last good content", "needs 32")
	kit.WriteFile(folder, "keys", newer+"\n"+cookieSecret+"\n")
	s.log.Await(t, "cookie secrets have changed")
	late := s.signedIn("viewer")
	early.Get(s.home + "/").Want(http.StatusOK)

	kit.WriteFile(folder, "keys", newer)
	early.Await(s.home+"/", http.StatusSeeOther)
	late.Get(s.home + "/").Want(http.StatusOK)
	kit.Omits(t, s.log.String(), newer, cookieSecret, "short")
}
