//go:build e2e

package e2e

import (
	"encoding/base64"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const logoWithScript = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 60 40">` +
	`<script>top.document.title = "ran"</script><circle cx="20" cy="20" r="18" fill="#ffd400"/>` +
	`<path d="M22 38 40 2 58 38z" fill="#111"/></svg>`

func TestTheBrandInChromium(t *testing.T) {
	manifests := app(t, "wiki", "prefix: /wiki", "title: Team wiki") +
		app(t, "pay", "prefix: /pay", "title: Payroll", "allow-groups: ops", "contact: payroll@example.com")
	serve(t, newProvider(t), "--manifests", kit.WriteFile(t.TempDir(), "apps.yaml", manifests),
		"--brand-name", "Acme Robotics", "--brand-color", "#ffd400", "--support-url", "help@example.com",
		"--brand-logo", kit.WriteFile(t.TempDir(), "logo.svg", logoWithScript))
	b := newChromium(t).open(home + "/pay").signIn("viewer")
	b.shows("Acme Robotics", "Get help", "payroll@example.com").everyLook("brand-403")
	b.open(home+"/_oauth/apps").shows("Acme Robotics", "Team wiki").everyLook("brand-portal").
		awaitValue(`document.querySelector(".brand img").naturalWidth > 0`, "true").
		awaitValue(`getComputedStyle(document.querySelector("main")).borderTopColor`, "rgb(255, 212, 0)").
		awaitValue("document.title", "Your apps · Acme Robotics")
}

func TestTheChartTakesABrandAndAZone(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(logoWithScript))
	for _, logo := range []string{logoWithScript, encoded[:40] + "\n" + encoded[40:] + "\n"} {
		rendered := rig.Run(t, append(chartWith("zone=a,brand.name=R&D: Acme,brand.color=#036,brand.supportURL=it@a.test"),
			"--set-file", "brand.logo="+kit.WriteFile(t.TempDir(), "logo", logo))...)
		kit.Contains(t, rendered, `"--zone=a"`, `"--brand-name=R&D: Acme"`, `"--brand-color=#036"`, "--support-url=it@a.test",
			"--brand-logo=/etc/gateway/brand/logo", `logo: "`+encoded, `configMap: {name: "gateway-logo"}`)
		rig.Objects(rendered)
	}
	kit.Contains(t, rig.Run(t, chartWith("brand.logoConfigMap=ours")...), "--brand-logo=", `configMap: {name: "ours"}`)
	for values, want := range map[string]string{
		"brand.logo=logo.png":                   "not its name",
		"brand.logo=AAAA,brand.logoConfigMap=a": "remove one",
		"brand.color=green":                     "hexadecimal digits",
	} {
		kit.Contains(t, rig.Start(t, chartWith(values)...).Failure(), want)
	}
}
