//go:build e2e

package e2e

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestTheChartRunsOnValkey(t *testing.T) {
	c, v := rig.NewCluster(t), rig.NewValkey(t)
	values := "url=" + home + ",oidc.issuer=" + newProvider(t).Issuer + ",oidc.clientID=gateway,allow.anyone=true," +
		"session.store=valkey,"
	g := c.InstallChart(values+"session.moveFrom=kubernetes,valkey.url="+v.URL, 1)[0]
	g.AwaitMetric(`gateway_watch_up{cluster="",source="rate-limits"`, 1)
	kit.Equal(t, "the store is followed", v.Do("EXISTS", "gateway:changes"), any(int64(1)))

	render := func(more string) []string { return rig.HelmTemplate("--set", "existingSecret=s,"+values+more) }
	kit.Contains(t, rig.Run(t, render("valkey.url=valkeys://u@db:1,valkey.passwordSecret=p,valkey.caConfigMap=c")...),
		"GATEWAY_VALKEY_PASSWORD_FILE", `secretName: "p"`, "GATEWAY_VALKEY_CA_FILE", "/etc/gateway/valkey-ca,")
	for more, hint := range map[string]string{
		"replicas=2":                                     "valkey.url: the server",
		"valkey.url=valkey://u:hunter2@db":               "valkey.url has a password",
		"valkey.url=valkey://db,session.moveFrom=valkey": "session.moveFrom is the former store",
	} {
		kit.Contains(t, rig.Start(t, render(more)...).Failure(), hint)
	}
}
