package main

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestExplainNamesCompression(t *testing.T) {
	routes := kit.WriteFile(t.TempDir(), "routes.yaml", kit.Service("app", "prefix: /app", "auth: none")+
		kit.Service("shop")+
		kit.NginxIngress("shop", "shop.test", "/", "gateway/auth: none", "configuration-snippet: gzip on;"))
	explain := func(args ...string) string {
		return gateway(t, "", append([]string{"explain", "--manifests", routes, "--url", "https://apps.test"}, args...)...)
	}
	kit.Contains(t, explain("/app", "--compress"), "compression of the answer with zstd, gzip or Brotli")
	kit.Contains(t, explain("https://shop.test/"), "compression of the answer with gzip")
	kit.Omits(t, explain("/app"), "compression")
}
