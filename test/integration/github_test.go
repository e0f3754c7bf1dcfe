package integration

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

func TestTheManualsPatternsForGitHubHoldARepositoryToItsIDs(t *testing.T) {
	t.Parallel()
	const owner, job = "github:repo:acme@123/*", "github:repo:acme@123/shop@456:ref:refs/heads/main"
	kit.Contains(t, kit.ReadFile("../../docs/machines.md"), owner, job)
	github := newIDP(t)
	s := start(t, app(t, "deploy", "prefix: /deploy", "allow-machines: "+job),
		"--machine-issuer", "github="+github.Issuer, "--allow-machines", owner)
	for repository, want := range map[string]int{
		"acme@123/shop@456": http.StatusOK,
		"acme@123/shop@789": http.StatusForbidden,
		"acme@999/shop@456": http.StatusForbidden,
		"acme/shop":         http.StatusForbidden,
	} {
		token := github.Sign(devidp.Claims{"sub": "repo:" + repository + ":ref:refs/heads/main", "aud": s.home})
		kit.Equal(t, repository, s.browser().Get(s.home+"/deploy", bearer(token)).Status, want)
	}
}
