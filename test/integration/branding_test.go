package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/test/kit"
)

func TestEveryPageHasTheBrandOfItsOwnServer(t *testing.T) {
	t.Parallel()
	var logo strings.Builder
	kit.Check(png.Encode(&logo, image.NewGray(image.Rect(0, 0, 72, 72))))
	largest := logo.String() + strings.Repeat("x", 16<<10-logo.Len())
	manifests := app(t, "pay", "prefix: /pay", "allow-groups: finance") +
		kit.Service("down", "prefix: /down", "auth: none")
	s := start(t, manifests, "--brand-name", "R&D <Acme>", "--brand-color", "#0A7D55", "--admin-groups", "ops",
		"--support-url", "https://help.example.test/", "--brand-logo", kit.WriteFile(t.TempDir(), "logo", largest))
	member, stranger := s.signedIn("admin"), s.browser()
	for name, page := range map[string]kit.Reply{
		"portal":       member.Visit(s.home + "/_oauth/apps").Want(http.StatusOK),
		"console":      member.Visit(s.home+"/_oauth/admin", "Sec-Fetch-Dest: document", "Sec-Fetch-Site: none"),
		"refusal":      member.Visit(s.home + "/pay").Want(http.StatusForbidden),
		"failure":      stranger.Visit(s.home + "/down").Want(http.StatusServiceUnavailable),
		"signed out":   stranger.Visit(s.home + "/_oauth/signed-out"),
		"forward-auth": stranger.Visit(s.checks + "/").Want(http.StatusBadRequest),
	} {
		kit.Contains(t, page.Body, "<bdi>R&amp;D &lt;Acme&gt;</bdi>", "Acme&gt;</title>", `<img src="data:image/png;base64,`,
			"#0a7d55", `href="https://help.example.test/"`)
		kit.Between(t, "the bytes of the page "+name, len(page.Body), 22<<10, 36<<10)
		policy := page.Header.Get("Content-Security-Policy")
		kit.Contains(t, policy, "default-src 'none'", "img-src data:;")
		for _, style := range regexp.MustCompile(`(?s)<style>(.*?)</style>`).FindAllStringSubmatch(page.Body, -1) {
			sum := sha256.Sum256([]byte(style[1]))
			kit.Contains(t, policy, base64.StdEncoding.EncodeToString(sum[:]))
		}
	}
	const signature = "Help from R&D <Acme>: https://help.example.test/\n"
	kit.Omits(t, stranger.Get(s.home+"/down").Want(http.StatusServiceUnavailable, signature).Body, "base64")
	kit.Contains(t, kit.Converse(t, s.address, "not HTTP\r\n\r\n"), "400 Bad Request", signature)

	plain := start(t, manifests)
	kit.Omits(t, plain.browser().Visit(plain.home+"/down").Want(http.StatusServiceUnavailable).Body, "Acme", "brand")
}

func TestABadBrandOrZoneStopsTheStart(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for _, c := range [][3]string{
		{"--brand-name", "two\nlines", "write one line"},
		{"--brand-name", strings.Repeat("a", 61), "up to 60 characters"},
		{"--brand-color", "red;}", "hexadecimal digits"},
		{"--support-url", "help.example.test", "https://help.example.com"},
		{"--brand-logo", folder + "/missing.png", "give the path of an image file"},
		{"--brand-logo", folder, "give the path of an image file"},
		{"--brand-logo", kit.WriteFile(folder, "page.svg", "<html></html>"), "not a PNG, JPEG, WebP or SVG"},
		{"--brand-logo", kit.WriteFile(folder, "large.png", strings.Repeat("x", 16<<10+1)), "larger than 16 KiB"},
		{"--zone", "a, b", "topology.kubernetes.io/zone"},
	} {
		s := newStack(t)
		flags := kit.Must(config.ParseServe("--url", s.home, "--manifests", s.folder, "--listen", s.address, c[0], c[1]))
		kit.Contains(t, fmt.Sprint(server.Serve(t.Context(), flags, s.env())), c[0], c[2])
	}
}

func TestTheContactIsOnlyForPeopleWhomTheAppRefuses(t *testing.T) {
	t.Parallel()
	const contact = "contact: it@example.test"
	s := start(t, app(t, "pay", "prefix: /pay", "allow-groups: ops", contact)+
		app(t, "chat", "prefix: /chat", "allow-groups: ops", "contact: https://chat.example.test/c/it")+
		app(t, "bad", "prefix: /bad", "allow-groups: ops", "contact: javascript:alert(1)")+
		app(t, "lan", "prefix: /lan", "auth: none", "allow-cidrs: 192.0.2.0/24", contact)+
		kit.Service("down", "prefix: /down", contact)+
		kit.Namespace("hr", "allow-groups: ops")+app(t, "hr/files", "prefix: /files", contact),
		oneTeam)
	viewer := s.signedIn("viewer")
	viewer.Visit(s.home+"/pay").Want(http.StatusForbidden, `href="mailto:it@example.test"`)
	viewer.Get(s.home+"/pay").Want(http.StatusForbidden, "Contact its owner: it@example.test")
	viewer.Visit(s.home+"/chat").Want(http.StatusForbidden, `href="https://chat.example.test/c/it"`)
	for _, page := range []kit.Reply{
		viewer.Visit(s.home + "/bad").Want(http.StatusForbidden),
		viewer.Visit(s.home + "/files").Want(http.StatusForbidden),
		viewer.Visit(s.home + "/down").Want(http.StatusServiceUnavailable),
		s.browser().Visit(s.home + "/lan").Want(http.StatusForbidden),
		s.browser().Get(s.home+"/pay", kit.Fetch...).Want(http.StatusUnauthorized),
	} {
		kit.Omits(t, page.Body, "Contact its owner", "it@example.test", "javascript")
	}
	s.signedIn("admin").Get(s.home + "/bad").Want(http.StatusOK)
	s.log.Await(t, "gateway/contact", "write one email address")
}
