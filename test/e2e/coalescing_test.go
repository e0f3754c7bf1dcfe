//go:build e2e

package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestChromiumReachesAPassthroughHostThatSharesACertificate(t *testing.T) {
	wildcard, address := kit.Issue("wildcard", "*.shop.test"), rig.PodIP()+":8080"
	kit.Serve(t, wildcard.Secure(kit.Listen(t, address)), kit.Echo("vault"))
	g := serveFiles(t, app(t, "site", "host: www.shop.test", "auth: none")+
		kit.Service("vault", "sni: vault.shop.test", "auth: none")+kit.Endpoints("vault", address),
		append(wildcard.Flags(t.TempDir()), "--url", "https://apps.example.com", "--tls-listen", "127.0.0.1:443",
			"--access-log")...)

	// Chromium shares no connection whose certificate has an error, even one that it is told to ignore.
	key := sha256.Sum256(wildcard.Pair.Leaf.RawSubjectPublicKeyInfo)
	b := newChromium(t, chromedp.Flag("ignore-certificate-errors", false),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
	b.open("https://www.shop.test/").shows(`"Backend":"site"`, "www.shop.test")
	b.open("https://vault.shop.test/").shows(`"Backend":"vault"`)
	g.Log.Await(t, `"host":"vault.shop.test","path":"/","route":"","status":421`)
}
