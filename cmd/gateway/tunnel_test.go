package main

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestTheReviewCommandsSeeATunnel(t *testing.T) {
	db := func(annotations ...string) string {
		return kit.Service("db", append(annotations, "prefix: /db", "allow-groups: ops", "read-only-groups: audit")...)
	}
	tunnel := db("tunnel: true")
	kit.Contains(t, diff(t, db(), tunnel), someoneGains, "+ the group ops gains a tunnel to default/db at apps.test/db",
		"- the group ops loses default/db")
	kit.Contains(t, diff(t, tunnel, db()), someoneGains, "+ the group ops gains default/db at apps.test/db")
	kit.Contains(t, diff(t, tunnel, db("tunnel: true", "strip-prefix: true")), noChange)

	ask := askAbout(t, tunnel)
	kit.Contains(t, ask("routes"), "sign-in; a tunnel; groups ops")
	kit.Contains(t, ask("access --user ann --group ops"), "a tunnel to default/db")
	kit.Omits(t, ask("access --user ann --group audit"), "default/db")
	kit.Contains(t, ask("explain /db --user ann --group ops"), "allow (admitted)", "only a token opens")
	kit.Contains(t, ask("explain /db --user ann --group audit"), "deny (read_only)", "a tunnel needs full access")
	kit.Contains(t, ask("explain /db --user ann --group ops --header Upgrade:websocket"), "deny (tunnel_needs_token)")
}
