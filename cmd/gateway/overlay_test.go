package main

import (
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func createdIn(year, manifest string) string {
	return strings.Replace(manifest, "metadata:", "metadata:\n  creationTimestamp: "+year+"-01-01T00:00:00Z", 1)
}

func TestAnObjectWithNoCreationTimeIsTheNewest(t *testing.T) {
	folder, holder := t.TempDir(), kit.Service("shop/web", "host: shop.test")
	live := kit.WriteFile(folder, "live.yaml", createdIn("2020", holder))
	added := kit.WriteFile(folder, "new.yaml", kit.Service("blog/web", "host: shop.test"))
	for _, paths := range [][]string{{live, added}, {added, live}, {folder}} {
		out := gateway(t, "", append([]string{"check"}, paths...)...)
		kit.Contains(t, out, "new.yaml: Service blog/web: ", "error: 1 problem")
		kit.Omits(t, out, "live.yaml: ")
	}
	served, _, _ := strings.Cut(gateway(t, "", "routes", "--manifests", folder), "PROBLEM")
	kit.Contains(t, served, "shop/web")
	kit.Omits(t, served, "blog/web")

	// Where none has a time, the names decide.
	kit.Contains(t, gateway(t, holder, "check", "-", added), "standard input: Service shop/web: ", "error: 1 problem")
}

func TestCheckLaysALaterPathOverAnEarlierOne(t *testing.T) {
	write := func(name, text string) string { return kit.WriteFile(t.TempDir(), name, text) }
	holder := kit.Service("shop/web", "host: shop.test")
	broken := createdIn("2020", kit.Service("shop/web", "host: shop.test", "timeout: soon"))
	live, edit := write("live.yaml", broken), write("new.yaml", holder)
	kit.Contains(t, gateway(t, "", "check", live, edit), "ok: 1 route in 2 files", succeeded)
	kit.Contains(t, gateway(t, "", "check", edit, live), "live.yaml: Service shop/web: gateway/timeout")

	rival := write("rival.yaml", createdIn("2021", kit.Service("blog/web", "host: shop.test")))
	kit.Contains(t, gateway(t, "", "check", live, rival, edit), "rival.yaml: Service blog/web: ", "error: 1 problem")

	twice := write("twice.yaml", holder+holder)
	for _, paths := range [][]string{{twice}, {twice, edit}, {live, twice}} {
		out := gateway(t, "", append([]string{"check"}, paths...)...)
		kit.Contains(t, out, twice+": Service shop/web is also in "+twice)
		kit.Omits(t, out, succeeded)
	}
}
