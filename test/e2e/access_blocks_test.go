//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const live = home + "/live"

func (c *company) testBlocks(t *testing.T) {
	t.Run("a person loses everything, and cannot sign in again", c.blockAPerson)

	for name, ip := range frontIPs {
		t.Run("a page says so, "+name, func(t *testing.T) {
			c.start(t)
			b := chromiumAt(t, ip).open(live + "/page").choose("oidc").signIn("viewer").shows("socket open")
			jwt := c.jwt("viewer", "viewer")
			c.run(t, "users", "block", "viewer", "--reason", "laptop stolen")
			if ip == balancerIP { // Traefik asks only when a socket opens
				b.shows("socket closed")
			}
			awaitEverywhere(t, live, jwt, http.StatusForbidden)
			b.open(live).shows("403", "Your account is blocked").photograph("blocked").
				awaitValue(`document.body.innerText.includes("laptop")`, "false")
			c.run(t, "users", "unblock", "viewer")
			awaitEverywhere(t, live, jwt, http.StatusUnauthorized, "revoked")
			b.open(live).servedTo("viewer")
		})
	}

	t.Run("a contractor, and not their namesake", func(t *testing.T) {
		c.staff.SetAccount("cy", rig.Claims{})
		c.contractors.AddAccount("cy")
		c.start(t)
		ours, theirs := employee(t, "cy"), c.contractor(t, "cy")
		c.run(t, "users", "block", "contractors:cy")
		awaitEverywhere(t, live, theirs.Cookies(home), http.StatusUnauthorized)
		b := kit.NewBrowser(t)
		b.Follow(c.contractors.Authorize(b, b.Get(startAt("contractors"), kit.Navigation...).Location(), "cy")).
			Want(http.StatusForbidden, "has blocked contractors:cy")
		wantEverywhere(t, live, ours.Cookies(home), http.StatusOK)
		kit.Equal(t, "the list", c.people(t), "[{contractors:cy contractors blocked } {cy oidc active }]")
	})

	t.Run("a name that misses its person is an error", func(t *testing.T) {
		c.staff.SetAccount("ned", rig.Claims{})
		c.start(t)
		ned := employee(t, "ned")
		for name, hint := range map[string]string{
			"Ned": `did you mean "ned"?`, "oidc:ned": `did you mean "ned"?`, "ned@example.test": `did you mean "ned"?`,
			"nde": "check it in 'gateway users list'",
		} {
			kit.Contains(t, c.command(t, "users", "block", name).Failure(), "only the name is blocked", hint)
		}
		wantEverywhere(t, live, ned.Cookies(home), http.StatusOK)
		kit.Contains(t, c.run(t, "users", "block", "ned "), "blocked ned, and ended 1 session")
	})

	t.Run("a machine, and for a time", func(t *testing.T) {
		const name = "kubernetes:default/deployer"
		c.cluster.Apply(serviceAccount("deployer") + serviceAccount("other"))
		c.start(t, "--service-accounts", "--allow-machines", "kubernetes:default/*")
		tokenOf := func(account string) string { return bearer(c.cluster.Token("default", account, home)) }
		token := tokenOf("deployer")
		awaitEverywhere(t, live, token, http.StatusOK)
		sockets := socketsAtBoth(t, token)

		c.run(t, "users", "block", name, "--for", "72h")
		for _, socket := range sockets {
			kit.AwaitClose(t, socket)
		}
		for _, token := range []string{token, tokenOf("deployer")} {
			wantEverywhere(t, live, token, http.StatusForbidden, "has blocked "+name)
		}
		wantEverywhere(t, live, tokenOf("other"), http.StatusOK)
		kit.Contains(t, c.run(t, "users", "list"), name, "blocked until ")

		c.run(t, "users", "block", name, "--for", "1s")
		awaitEverywhere(t, live, token, http.StatusUnauthorized, "revoked")
		wantEverywhere(t, live, tokenOf("deployer"), http.StatusOK)
		kit.Omits(t, c.run(t, "users", "list"), "blocked")
	})

	t.Run("the commands say that the cookie store will not do", func(t *testing.T) {
		c.start(t, "--session-store", "cookie")
		b := employee(t, "admin")
		for _, words := range [][]string{{"list"}, {"block", "admin"}, {"unblock", "admin"}, {"release", "admin"}} {
			kit.Contains(t, c.command(t, append([]string{"users"}, words...)...).Failure(),
				"needs a shared store", "--session-store kubernetes")
		}
		kit.Contains(t, c.command(t, "users", "block", "admin", "--session-store", "cookie").Failure(),
			"needs a shared store")
		kit.Equal(t, "records", len(c.versions(sessionsPath)), 0)
		wantSignedIn(b)
	})
}

func (c *company) blockAPerson(t *testing.T) {
	c.staff.SetAccount("bea", rig.Claims{})
	r := c.start(t)
	b, bystander := employee(t, "bea"), employee(t, "viewer").Cookies(home)
	cookie, token, jwt := b.Cookies(home), bearer(b.MintToken(home)), c.jwt("bea", "bea")
	var sockets []*websocket.Conn
	for _, credential := range []string{cookie, token, jwt} {
		wantEverywhere(t, live, credential, http.StatusOK)
		sockets = append(sockets, socketsAtBoth(t, credential)...)
	}
	spared := socketsAtBoth(t, bystander)

	kit.Contains(t, c.run(t, "users", "block", "bea", "--reason", "laptop stolen"), "blocked bea, and ended 1 session")
	blocked := time.Now()
	for _, socket := range sockets {
		kit.AwaitClose(t, socket)
	}
	kit.Between(t, "the time until the last socket closed", time.Since(blocked), 0, time.Second)
	shutOut := func() {
		t.Helper()
		wantEverywhere(t, live, jwt, http.StatusForbidden, "blocked")
		awaitEverywhere(t, live, cookie, http.StatusUnauthorized) // 403 until the session has gone
		awaitEverywhere(t, live, token, http.StatusUnauthorized)
		for _, name := range []string{"bea", "beatrix"} {
			c.staff.SetAccount("bea", rig.Claims{"preferred_username": name})
			wantEverywhere(t, live, c.jwt("bea", name), http.StatusForbidden, "blocked")
			for _, at := range everywhere(kit.NewBrowser(t)) {
				at.Client.Jar = kit.NewBrowser(t).Client.Jar
				at.SignIn(startAt("oidc"), "bea").Want(http.StatusForbidden, "has blocked "+name)
			}
		}
		wantEverywhere(t, live, bystander, http.StatusOK)
	}
	shutOut()
	for _, socket := range spared {
		kit.Equal(t, "someone else's socket", kit.Ping(socket), nil)
		_ = socket.CloseNow() // or the restart would wait for it
	}
	r.b.Log.Await(t, `audit=blocked user=bea reason="laptop stolen"`)
	kit.Equal(t, "the list", c.people(t), "[{bea oidc blocked laptop stolen} {viewer oidc active }]")
	c.restart(r)
	shutOut()

	kit.Contains(t, c.run(t, "users", "unblock", "bea"), "unblocked bea")
	awaitEverywhere(t, live, jwt, http.StatusUnauthorized, "revoked")
	wantEverywhere(t, live, cookie, http.StatusUnauthorized)
	wantEverywhere(t, live, token, http.StatusUnauthorized)
	wantEverywhere(t, live, employee(t, "bea").Cookies(home), http.StatusOK, "beatrix")
	kit.Contains(t, c.command(t, "users", "unblock", "bea").Failure(), "is not blocked")
}

func socketsAtBoth(t *testing.T, credential string) (sockets []*websocket.Conn) {
	t.Helper()
	for _, at := range both(kit.NewBrowser(t)) {
		sockets = append(sockets, at.Socket(live+"/ws", credential))
	}
	return sockets
}

// people returns what "users list" says of each.
func (c *company) people(t *testing.T) string {
	var listed []struct{ Name, Provider, State, Reason string }
	kit.Check(json.Unmarshal([]byte(c.run(t, "users", "list", "-o", "json")), &listed))
	return fmt.Sprint(listed)
}
