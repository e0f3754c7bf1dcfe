//go:build e2e

package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func (c *company) testPeople(t *testing.T) {
	c.publish(t, onThePod("safe", "prefix: /safe", "allow-users: boss"))

	t.Run("another account cannot take a name until it is released", c.takeAName)

	for how, end := range map[string]func(*testing.T, *kit.Browser){
		"sessions revoke":       func(t *testing.T, _ *kit.Browser) { c.run(t, "sessions", "revoke", "--user", "admin") },
		"a back-channel logout": func(_ *testing.T, b *kit.Browser) { c.signOutAtTheStaffsProvider(b) },
	} {
		t.Run(how+" ends the JWTs that were issued before it", func(t *testing.T) {
			r := c.start(t)
			b, early, anothers := employee(t, "admin"), c.jwt("admin", "admin"), c.jwt("viewer", "viewer")
			wantEverywhere(t, live, early, http.StatusOK)
			sockets := socketsAtBoth(t, early)

			end(t, b)
			for _, socket := range sockets {
				kit.AwaitClose(t, socket)
			}
			wantEverywhere(t, live, early, http.StatusUnauthorized, "revoked")
			wantEverywhere(t, live, anothers, http.StatusOK)
			c.restart(r)
			wantEverywhere(t, live, early, http.StatusUnauthorized, "revoked")
			kit.Eventually(t, func() error { // iat is in whole seconds
				return kit.NewBrowser(t).Get(live, c.jwt("admin", "admin")).Unless(http.StatusOK)
			})
		})
	}

	t.Run("activity on one replica keeps a session alive on the other", c.keepASessionAlive)
}

func (c *company) takeAName(t *testing.T) {
	const safe = home + "/safe"
	c.staff.SetAccount("boss", rig.Claims{})
	c.staff.SetAccount("mallory", rig.Claims{})
	c.staff.SetAccount("max", rig.Claims{})
	c.start(t, "--session-refresh", "500ms")
	boss, mallory, renamed := employee(t, "boss").Cookies(home), employee(t, "mallory"), employee(t, "max").Cookies(home)

	c.staff.SetAccount("max", rig.Claims{"preferred_username": "maxine"})
	awaitEverywhere(t, live, renamed, http.StatusOK, `["maxine"]`)
	c.staff.SetAccount("mallory", rig.Claims{"preferred_username": "boss"})
	cookie := mallory.Cookies(home)
	for _, at := range everywhere(kit.NewBrowser(t)) {
		kit.Eventually(t, func() error {
			reply := at.Get(safe, append([]string{cookie}, kit.Fetch...)...)
			if reply.Status == http.StatusOK {
				t.Fatal("a refresh has given the name to another account")
			}
			return reply.Unless(http.StatusUnauthorized)
		})
	}
	for _, at := range everywhere(mallory) {
		at.Visit(safe).Want(http.StatusForbidden, "belongs to another account", "gateway users release boss")
	}
	wantEverywhere(t, safe, boss, http.StatusOK)

	kit.Contains(t, c.run(t, "users", "release", "boss"), "released 1 name")
	kit.Contains(t, c.people(t), "{boss oidc released }")
	mallory.Visit(safe).Passed("X-Forwarded-User: boss")
	kit.NewBrowser(t).SignIn(startAt("oidc"), "boss").Want(http.StatusForbidden, "belongs to another account")
}

func (c *company) keepASessionAlive(t *testing.T) {
	const idle = 5 * time.Second
	c.start(t, "--session-idle", idle.String())
	busy, polling := employee(t, "admin"), employee(t, "viewer")
	began, cookie := time.Now(), polling.Cookies(home)
	atB := busy.Via("80", addressB)
	socket, idleSocket := atB.Socket(live+"/ws"), polling.Via("80", addressB).Socket(live+"/ws")

	kit.Eventually(t, func() error {
		busy.Get(live, kit.Navigation...).Want(http.StatusOK)
		atB.Get(live, kit.Fetch...).Want(http.StatusOK) // which is no activity
		polling.Get(live, kit.Fetch...)
		return kit.Differ("done", time.Since(began) > idle*3/2 || t.Failed(), true)
	})
	kit.Equal(t, "the busy browser's socket", kit.Ping(socket), nil)
	wantEverywhere(t, live, busy.Cookies(home), http.StatusOK)
	wantEverywhere(t, live, cookie, http.StatusUnauthorized, "not used for a while")
	kit.AwaitClose(t, idleSocket)

	form := polling.Visit(live).Want(http.StatusOK, `name="login"`) // though the provider still knows the browser
	polling.Follow(polling.Submit(form, "login", "viewer")).Passed("X-Forwarded-User: viewer")
}
