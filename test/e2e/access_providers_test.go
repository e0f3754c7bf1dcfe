//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func (c *company) testTwoProviders(t *testing.T) {
	c.staff.SetAccount("ann", rig.Claims{"groups": []string{"design"}})
	c.contractors.AddAccount("ann", "design") // with the same address, too
	c.publish(t, onThePod("our-group", "prefix: /our-group", "allow-groups: design")+
		onThePod("our-user", "prefix: /our-user", "allow-users: ann")+
		onThePod("our-domain", "prefix: /our-domain", "allow-email-domains: example.test")+
		onThePod("their-group", "prefix: /their-group", "allow-groups: contractors:design")+
		onThePod("their-user", "prefix: /their-user", "allow-users: contractors:ann")+
		onThePod("their-provider", "prefix: /their-provider", "allow-providers: contractors")+
		onThePod("board", "subdomain: board", "allow-groups: design, contractors:design"))

	t.Run("nobody crosses over", func(t *testing.T) {
		c.start(t)
		ours, theirs := employee(t, "ann"), c.contractor(t, "ann")
		for _, tt := range []struct {
			browser           *kit.Browser
			admitted, refused []string
			told              []string
		}{
			{ours, ourPaths, theirPaths,
				[]string{"X-Forwarded-User: ann", "X-Forwarded-Groups: design", "X-Forwarded-Email: ann@example.test"}},
			{theirs, theirPaths, ourPaths,
				[]string{"X-Forwarded-User: contractors:ann", "X-Forwarded-Groups: contractors:design", "X-Forwarded-Email: "}},
		} {
			for _, credential := range []string{tt.browser.Cookies(home), bearer(tt.browser.MintToken(home))} {
				for _, path := range tt.admitted {
					for _, at := range everywhere(kit.NewBrowser(t)) {
						at.Get(home+path, credential).Passed(tt.told...)
					}
				}
				for _, path := range tt.refused {
					wantEverywhere(t, home+path, credential, http.StatusForbidden)
				}
			}
		}
	})

	for name, ip := range frontIPs {
		t.Run("each chooses, and signs out at their own provider, "+name, func(t *testing.T) {
			c.start(t)
			c.chooseAndSignOut(t, ip)
		})
	}

	t.Run("a back-channel logout ends only that provider's session", func(t *testing.T) {
		c.start(t)
		ours, theirs := employee(t, "ann"), c.contractor(t, "ann")
		c.contractors.SignOut(theirs)
		awaitEverywhere(t, home+"/live", theirs.Cookies(home), http.StatusUnauthorized)
		wantEverywhere(t, home+"/live", ours.Cookies(home), http.StatusOK)

		theirs = c.contractor(t, "ann")
		c.signOutAtTheStaffsProvider(ours)
		awaitEverywhere(t, home+"/live", ours.Cookies(home), http.StatusUnauthorized)
		wantEverywhere(t, home+"/live", theirs.Cookies(home), http.StatusOK)
	})

	t.Run("each refreshes with its own client", func(t *testing.T) {
		r := c.start(t, "--session-refresh", "500ms")
		ours, theirs := employee(t, "ann").Cookies(home), c.contractor(t, "ann").Cookies(home)
		before := c.staff.Refreshes.Load()
		c.contractors.SetGroups("ann", "print")
		awaitEverywhere(t, home+"/live", theirs, http.StatusOK, `["contractors:print"]`)
		wantEverywhere(t, home+"/their-group", theirs, http.StatusForbidden)
		kit.Equal(t, "a contractor's refreshes at the staff's provider", c.staff.Refreshes.Load(), before)
		wantEverywhere(t, home+"/our-group", ours, http.StatusOK)

		c.staff.SetAccount("ann", rig.Claims{"groups": []string{"web"}})
		awaitEverywhere(t, home+"/live", ours, http.StatusOK, `["web"]`)
		wantEverywhere(t, home+"/live", theirs, http.StatusOK, `["contractors:print"]`)
		kit.Equal(t, "failed refreshes", r.refreshes("provider_unavailable"), 0)
	})
}

var (
	ourPaths   = []string{"/", "/our-group", "/our-user", "/our-domain"}
	theirPaths = []string{"/their-group", "/their-user", "/their-provider"}
)

func (c *company) signOutAtTheStaffsProvider(b *kit.Browser) {
	b.Follow(b.Submit(b.Visit(c.staff.Issuer+"/session/end"), "logout", "yes")).Want(http.StatusOK)
}

func (c *company) chooseAndSignOut(t *testing.T, ip string) {
	const board = "http://board.apps.example.com"
	const wanted = board + "/plan?week=3"
	ours, theirs := chromiumAt(t, ip), chromiumAt(t, ip)
	ours.open(wanted).shows("Staff", "Contractors")
	if ip == balancerIP {
		ours.everyLook("chooser")
	}
	ours.choose("oidc").atProvider().signIn("ann").servedTo("ann").awaitValue("location.href", wanted)
	theirs.open(wanted).choose("contractors").atGlewlwyd().signIn("ann").
		servedTo("contractors:ann").awaitValue("location.href", wanted)
	ours.open(home+"/their-group").shows("403", "signed in as ann")
	theirs.open(home+"/our-group").shows("403", "signed in as contractors:ann")

	theirs.open(board + "/_oauth/logout").shows("Sign out?").click("button").
		atGlewlwyd().click("button").shows("You are signed out")
	theirs.open(wanted).atGlewlwyd() // the choice is remembered
	ours.open(wanted).servedTo("ann")

	theirs.signIn("ann").servedTo("contractors:ann")
	ours.signOut(board).open(wanted).atProvider()
	theirs.open(wanted).servedTo("contractors:ann")
}

func (b tab) atGlewlwyd() tab {
	b.t.Helper()
	return b.awaitValue("[document.title, document.readyState]", "Glewlwyd,complete")
}
