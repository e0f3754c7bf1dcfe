//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// command runs a program to its end, and returns its output with its exit status.
func command(t *testing.T, words ...string) string {
	p := rig.Start(t, words...)
	status := p.Exit()
	return fmt.Sprintf("%s\nexit %d", &p.Log, status)
}

func TestAnAuditorAndAReviewerNeedNoFlagsAndNoSecrets(t *testing.T) {
	const public = "https://apps.example.com"
	c := rig.NewCluster(t)
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{public}})
	c.InstallChart("url="+public+",hostNamespaces.apps\\.example\\.com={default},allow.groups={staff},oidc.issuer="+
		p.Issuer+
		",oidc.clientID=gateway,tls.secretName=tls,"+
		"ingressClass.name=nginx,ingressClass.dialect=nginx,ingressClass.auth=none", 1)
	ledger := func(annotations ...string) string {
		return kit.Service("ledger", append(annotations, "prefix: /ledger")...)
	}
	old := strings.Replace(kit.Ingress("old", "old.test", []string{"/"},
		kit.NginxPrefix+"auth-type: basic", kit.NginxPrefix+"auth-secret: users"), "Name: gateway", "Name: nginx", 1)
	c.Apply(ledger("allow-groups: finance") + app(t, "old") + old + "---\n" +
		kit.ReadFile(rig.Path("deploy/review/reader.yaml")) + `
---
{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: users},
 stringData: {auth: "a:{SHA}hvfkN/qlp/zhXR3cuerq6jd2Z7g="}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: auditor}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: auditor},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gateway-reader},
 subjects: [{kind: ServiceAccount, namespace: default, name: auditor}]}
`)
	const used = "Settings: the server's, from the ConfigMap gateway/gateway-settings-gateway."
	pod := "--kubeconfig=" + c.KubeconfigFor(c.Token("gateway", "gateway"), "gateway")
	kit.Eventually(t, func() error { return kit.Lacks(command(t, binary, "routes", pod), used, "old.test/") })
	saved := c.Get("/api/v1/namespaces/gateway/configmaps/gateway-settings-gateway")
	kit.Omits(t, saved, rig.CookieSecret, "client-secret")

	auditor := "--kubeconfig=" + c.KubeconfigFor(c.Token("default", "auditor"), "default")
	list := command(t, binary, "access", auditor)
	kit.Contains(t, list, used, "apps.example.com/ledger", "groups finance", "everyone; then password",
		"Who may sign in at all: groups staff.", "Some Secrets or ConfigMaps are unknown", "exit 0")
	kit.Omits(t, list, "broken", "PUBLIC")
	kit.Contains(t, command(t, binary, "explain", "/ledger", "--user=ann", auditor), "unknown", "--group")
	kit.Contains(t, command(t, binary, "explain", "/ledger", "--group=finance", auditor), "deny (not_a_member)")

	change := func(manifests string) string {
		return command(t, binary, "diff", kit.WriteFile(t.TempDir(), "new.yaml", manifests), auditor)
	}
	kit.Contains(t, change(ledger("allow-groups: finance,ops")), used, "+ the group ops gains default/ledger", "exit 1")
	kit.Contains(t, change(ledger("allow-groups: finance", "title: Books")+old), "No one gains or loses", "exit 0")
	kit.Contains(t, change(kit.Service("a/app", "host: old.test")), "No one gains or loses",
		`belongs to namespace "default"`)
	kit.Contains(t, change(kit.Service("absent/app", "host: new.test", "auth: none")), "new.test/ becomes public",
		"exit 1")
	kit.Contains(t, change("kind: Service"), "exit 2")
	kit.Contains(t, c.Get("/api/v1/namespaces/default/services/ledger"), `allow-groups":"finance"`)

	kit.Contains(t, runWorkflow(t, saved, "finance,ops"), "posted on 7", "the group `ops` gains `shop/ledger`", "exit 1")
	kit.Contains(t, runWorkflow(t, saved, "finance"), "posted on 7", "No one gains or loses", "exit 0")
}

// runWorkflow runs the last step of the CI recipe on a commit that sets a chart's groups. Only gh is a stand-in.
func runWorkflow(t *testing.T, settings, groups string) string {
	var workflow struct {
		Jobs struct {
			Diff struct{ Steps []struct{ Run string } }
		}
	}
	kit.Check(yaml.Unmarshal([]byte(kit.ReadFile(rig.Path("deploy/review/access-diff.yaml"))), &workflow))
	steps, folder := workflow.Jobs.Diff.Steps, t.TempDir()
	kit.Check(os.MkdirAll(folder+"/chart/templates", 0o700))
	kit.WriteFile(folder, "gateway-settings.yaml", settings)
	kit.WriteFile(folder+"/chart", "Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	kit.WriteFile(folder+"/chart", "values.yaml", "groups: finance")
	kit.WriteFile(folder+"/chart/templates", "service.yaml", strings.Replace(
		kit.Service("ledger", "subdomain: books", "allow-groups: {{ .Values.groups }}"), "  namespace: default\n", "", 1))
	return command(t, "NAMESPACE=shop", "PULL=7", "RUNNER_TEMP="+t.TempDir(), "bash", "-ec", fmt.Sprintf(`cd %q
		gateway() { %q "$@"; }
		gh() { echo "posted on $3"; cat "$5"; }
		commit() { git add .; git -c user.name=test -c user.email=test@example.com commit -qm change --allow-empty; }
		git init -q; commit; echo 'groups: %s' >chart/values.yaml; commit
		%s`, folder, binary, groups, steps[len(steps)-1].Run))
}
