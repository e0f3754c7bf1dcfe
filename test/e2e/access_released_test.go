//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/kubestore"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const releasedAddress = "127.0.0.5:80"

// released starts the last release on the same store. It knows only the staff's provider.
func (c *company) released(t *testing.T, flags ...string) *rig.Gateway {
	return rig.Serve(t, slices.Concat([]string{
		rig.Path("bin/e2e/released"), "serve", "--url", home, "--listen", releasedAddress,
		"--cookie-secret", rig.CookieSecret, "--kubeconfig", c.cluster.Kubeconfig, "--session-store", "kubernetes",
	}, c.staff.Flags(), flags)...)
}

func atReleased(t *testing.T) *kit.Browser { return kit.NewBrowser(t).Via("80", releasedAddress) }

func (c *company) testBesideTheLastRelease(t *testing.T) {
	c.publish(t, onThePod("ours", "prefix: /ours", "allow-providers: oidc", "identity-headers: X-Assertion=assertion")+
		onThePod("theirs", "prefix: /theirs", "allow-providers: contractors"))
	c.contractors.AddAccount("dee", "ops")

	t.Run("its sessions and tokens are those of people of oidc", func(t *testing.T) {
		c.start(t)
		c.released(t)
		b := atReleased(t)
		b.SignIn(home+"/", "admin").Want(http.StatusOK)
		credentials := []string{b.Cookies(home), bearer(b.MintToken(home))}
		for _, credential := range credentials {
			for _, at := range everywhere(kit.NewBrowser(t)) {
				seen := at.Get(home+"/ours", credential).Passed("X-Forwarded-User: admin", "X-Forwarded-Groups: ops,staff").Seen()
				kit.Contains(t, kit.Payload(seen.Header.Get("X-Assertion")), `"provider":"oidc"`, `"sub":"admin"`)
			}
			wantEverywhere(t, home+"/theirs", credential, http.StatusForbidden)
		}

		kit.Contains(t, c.run(t, "users", "block", "admin"), "ended 1 session")
		for _, credential := range credentials {
			awaitEverywhere(t, home+"/ours", credential, http.StatusUnauthorized)
			kit.Eventually(t, func() error {
				return atReleased(t).Get(home+"/", append([]string{credential}, kit.Fetch...)...).Unless(http.StatusUnauthorized)
			})
		}
		// No record had bound the name, yet the block holds for the account.
		awaitEverywhere(t, home+"/ours", c.jwt("admin", "renamed"), http.StatusForbidden, "blocked")
		wantEverywhere(t, home+"/ours", c.jwt("viewer", "viewer"), http.StatusOK)
	})

	for _, store := range []string{"kubernetes", "cookie"} {
		t.Run("it admits no one of a further provider, with the "+store+" store", func(t *testing.T) {
			c.start(t, "--session-store", store)
			c.released(t, "--session-store", store)
			c.keepContractorsFromTheLastRelease(t)
		})
	}

	t.Run("it leaves the people's records alone", c.keepPeopleFromTheLastRelease)
}

func (c *company) keepContractorsFromTheLastRelease(t *testing.T) {
	ours, theirs := employee(t, "admin"), c.contractor(t, "dee")
	for _, credential := range []string{ours.Cookies(home), bearer(ours.MintToken(home))} {
		atReleased(t).Get(home+"/", credential).Passed("X-Forwarded-User: admin")
	}
	for _, credential := range []string{theirs.Cookies(home), bearer(theirs.MintToken(home))} {
		for _, path := range []string{"/", "/_oauth/userinfo"} {
			reply := atReleased(t).Get(home+path, append([]string{credential}, kit.Fetch...)...)
			kit.Between(t, "the status of "+path, reply.Status, http.StatusUnauthorized, http.StatusServiceUnavailable)
			kit.Omits(t, reply.Body, "contractors:dee")
		}
		wantEverywhere(t, home+"/theirs", credential, http.StatusOK)
	}

	// Nor does it finish a sign-in that was begun for one.
	b := kit.NewBrowser(t)
	callback := c.contractors.Authorize(b, b.Get(startAt("contractors"), kit.Navigation...).Location(), "dee")
	old := b.Via("80", releasedAddress)
	old.Follow(callback)
	old.Get(home+"/_oauth/userinfo", kit.Fetch...).Want(http.StatusUnauthorized)
}

func (c *company) keepPeopleFromTheLastRelease(t *testing.T) {
	const sessionsPerUser = 500 // past which it ends a user's oldest
	c.start(t)
	employee(t, "admin")
	c.contractor(t, "dee")
	employee(t, "viewer")
	c.run(t, "users", "block", "viewer", "--for", "1h")
	c.revokeMany(t, sessionsPerUser)
	before := c.versions(onlyPeople)
	kit.Between(t, "people", len(before), sessionsPerUser+1, 2*sessionsPerUser)

	// Its collector has made a whole round once it has removed a second session.
	c.released(t, "--session-lifetime", "1s")
	for range 2 {
		kit.Eventually(t, func() error { // until a sign-in is quicker than that lifetime
			return atReleased(t).SignIn(home+"/", "admin").Unless(http.StatusOK, `"Backend"`)
		})
		kit.Eventually(t, func() error { return kit.Differ("sessions", len(c.sessionIDs()), 2) })
	}
	sessions := []string{"KUBECONFIG=" + c.cluster.Kubeconfig, rig.Path("bin/e2e/released"), "sessions"}
	kit.Omits(t, rig.Run(t, append(sessions, "list")...), "person")
	kit.Contains(t, rig.Run(t, append(sessions, "revoke", "--all")...), "revoked 2 sessions")

	after := c.versions(onlyPeople)
	kit.Equal(t, "people afterwards", len(after), len(before))
	kit.Equal(t, "they are unchanged", maps.Equal(after, before), true)
}

// revokeMany writes so many records as "sessions revoke" does. To run that for each would take minutes.
func (c *company) revokeMany(t *testing.T, people int) {
	const writers = 10
	client := kit.Must((&config.Cluster{Kubeconfig: c.cluster.Kubeconfig}).Connect(""))
	store := kubestore.Records{Client: client, Namespace: "default"}
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			for i := writer; i < people; i += writers {
				who := session.Person{Name: fmt.Sprint("leaver-", i)}
				_, err := session.EditPerson(t.Context(), store, who, session.RevokeAt(time.Now()))
				kit.Equal(t, "the error for "+who.Name, err, nil)
			}
		})
	}
	writing.Wait()
}
