//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestTheChartsProvidersAndFloorHoldAndItsPodMayBlock(t *testing.T) {
	const public = "https://apps.example.com"
	c := rig.NewCluster(t)
	options := rig.ProviderOptions{Homes: []string{public}}
	staff, partner := rig.NewProvider(t, options), rig.NewProvider(t, options)
	render := func(title string) string {
		return rig.Run(t, rig.HelmTemplate("--namespace", "default", "--values", kit.WriteFile(t.TempDir(), "values.yaml",
			fmt.Sprintf(`
url: %s
existingSecret: s
tls: {secretName: tls}
hostNamespaces: {"*": [default]}
allow: {groups: [staff]}
oidc: {issuer: %q, clientID: gateway, title: Our staff}
session: {idle: 30m, keepClaims: [email, preferred_username]}
ingressClass: {default: true, annotations: {gateway/allow-cidrs: 192.0.2.0/24}}
providers:
  - name: partner
    title: %s
    issuer: %s
    clientID: gateway
    clientSecretFile: /etc/gateway/secret/client-secret
    allow: {groups: [staff]}
`, public, staff.Issuer, title, partner.Issuer)))...)
	}
	rendered := render("Partners")
	kit.Contains(t, rendered, "--session-idle=30m", "is-default-class")
	kit.Omits(t, rendered, "subPath")
	c.Apply(rendered +
		app(t, "site", "prefix: /site", "allow-providers: partner", "require-claims: preferred_username=viewer") +
		app(t, "shop") + kit.Ingress("shop", "shop.test", []string{"/"}, "auth: none"))
	g := runPod(t, c, "default", rendered)

	b := kit.NewBrowser(t)
	b.Await("http://shop.test/", http.StatusForbidden)
	b.Await(public+"/_oauth/start", http.StatusOK, "Our staff", "Partners")
	edited := render("Contractors")
	kit.Equal(t, "all but the list", strings.Replace(edited, "Contractors", "Partners", 1), rendered)
	g.Remount(edited)
	b.Await(public+"/_oauth/start", http.StatusOK, "Contractors")
	seen := b.SignIn(public+"/_oauth/start?provider=partner&rd=/site", "viewer").Seen()
	kit.Equal(t, "user", seen.User(), "partner:viewer")

	pod := "--kubeconfig=" + c.KubeconfigFor(c.Token("default", "gateway"), "default")
	kit.Contains(t, rig.Run(t, binary, "users", "block", "partner:viewer", pod), "ended 1 session")
	g.Log.Await(t, `"audit":"blocked"`)
	g.Log.Await(t, `"audit":"revoked"`)
	kit.Contains(t, rig.Run(t, binary, "users", "list", pod), "partner:viewer", "blocked")
	kit.Contains(t, rig.Run(t, binary, "users", "unblock", "partner:viewer", pod), "unblocked")
	kit.Contains(t, rig.Run(t, binary, "users", "release", "partner:viewer", pod), "released 1 name")
}

func TestTheChartRefusesAProviderThatWouldStopTheNextPod(t *testing.T) {
	const good = "@name=partner,@issuer=https://partner.test,@clientID=gateway,@allow.groups={a},"
	with := func(values string) []string { return chartWith(strings.ReplaceAll(good+values, "@", "providers[0].")) }
	kit.Contains(t, rig.Run(t, with("@title=Partners")...), "--providers=", "title: Partners")
	for values, want := range map[string]string{
		"@clientSecret=hunter2":     "write clientSecretFile: /etc/gateway/secret/partner-secret",
		"@clientSecretFile=hunter2": "write /etc/gateway/secret/KEY",
		"@clientId=a":               "clientId",
		"@clientID=":                "set providers[0].clientID",
		"@name=Partner":             "small letters",
		"@name=oidc":                "choose another",
		"machines.issuers={partner=https://a.test}": "choose another",
		"@issuer=partner.test":                      "starts with https://",
		"oidc.issuer=https://partner.test":          "list each issuer once",
		"@allow.groups=":                            "says nothing of who may sign in",
		"@allow.anyone=true":                        "would undo",
	} {
		refusal := rig.Start(t, with(values)...).Failure()
		kit.Contains(t, refusal, want)
		kit.Omits(t, refusal, "hunter2")
	}
	kit.Contains(t, rig.Run(t, chartWith("session.store=cookie")...), "GATEWAY_SESSION_STORE")
}
