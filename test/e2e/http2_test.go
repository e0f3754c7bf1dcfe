//go:build e2e

package e2e

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// nodeClient sends many bodies at once on one connection, each with a trailer, and prints the digest of each echo.
const nodeClient = `
const [origin, ca, file] = process.argv.slice(1), fs = require("fs");
const session = require("http2").connect(origin, {ca: fs.readFileSync(ca), maxSessionMemory: 100});
Promise.all(Array.from({length: 8}, () => new Promise((done, fail) => {
  const hash = require("crypto").createHash("sha256");
  const stream = session.request({":method": "PUT", ":path": "/echo", trailer: "x-sum"}, {waitForTrailers: true});
  let sum;
  stream.on("wantTrailers", () => stream.sendTrailers({"x-sum": "7"})).on("trailers", t => sum = t["x-sum"]);
  stream.on("data", d => hash.update(d)).on("error", fail).on("end", () => done(hash.digest("hex") + " " + sum));
  fs.createReadStream(file).pipe(stream);
}))).then(all => { console.log(all.join("\\n")); session.close(); });`

// pageClient has more requests under way than a connection has streams, and leaves some of them.
const pageClient = `<!doctype html><script>
const body = "0123456789".repeat(10000);
for (let i = 0; i < 20; i++) fetch("/hang?" + i, {signal: AbortSignal.timeout(100)}).catch(() => {});
Promise.all(Array.from({length: 300}, (_, i) =>
  fetch("/whole", {method: "POST", body: i + body}).then(r => r.text()).then(text => text === i + body)
)).then(all => document.body.innerText =
  all.filter(Boolean).length + " echoes over " + performance.getEntriesByType("navigation")[0].nextHopProtocol);
</script><p>Waiting.</p>`

func echoingApp(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/page":
		_, _ = io.WriteString(w, pageClient)
	case "/echo":
		kit.Check(http.NewResponseController(w).EnableFullDuplex())
		_, _ = io.Copy(w, r.Body)
		w.Header().Set(http.TrailerPrefix+"X-Sum", r.Trailer.Get("X-Sum"))
	case "/whole":
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	default:
		kit.Echo("app")(w, r)
	}
}

func TestHTTP2WithRealClients(t *testing.T) {
	const secure, plain = "https://apps.example.com", "http://apps.example.com:8080"
	folder, address := t.TempDir(), rig.PodIP()+":8080"
	kit.Serve(t, kit.Listen(t, address), http.HandlerFunc(echoingApp))
	serveFiles(t, kit.Service("app", "prefix: /", "auth: none")+kit.Endpoints("app", address)+
		kit.Service("clear", "prefix: /", "auth: none", "listener: clear")+kit.Endpoints("clear", address),
		append(kit.Issue("site", "apps.example.com").Flags(folder), "--url", secure, "--tls-listen", "127.0.0.1:443",
			"--listener", "clear=http://127.0.0.1:8080")...)

	var body strings.Builder
	for i := 0; body.Len() < 3<<20; i++ {
		fmt.Fprintln(&body, i)
	}
	file, ca := kit.WriteFile(folder, "body", body.String()), kit.WriteFile(folder, "ca.pem", kit.CA().PEM)

	t.Run("h2spec over TLS", func(t *testing.T) {
		output := rig.Run(t, "h2spec", "--strict", "--timeout", "20", "-h", "apps.example.com", "--tls", "--insecure")
		kit.Contains(t, output, "146 tests, 146 passed")
	})
	t.Run("h2spec over h2c", func(t *testing.T) {
		// The port serves HTTP/1 too. So what is no preface gets a 400 in that protocol before it is closed.
		output := rig.Start(t, "h2spec", "--strict", "--timeout", "20", "-h", "apps.example.com", "-p", "8080").Failure()
		kit.Contains(t, output, "146 tests, 145 passed, 0 skipped", "× 2: Sends invalid connection preface")
	})

	for _, origin := range []string{secure, plain} {
		t.Run("curl at "+origin, func(t *testing.T) {
			echoed := filepath.Join(t.TempDir(), "echoed")
			output := rig.Run(t, "curl", "-sS", "--http2-prior-knowledge", "--cacert", ca, "-H", "Expect: 100-continue",
				"-T", file, "-o", echoed, "-w", "%{http_version} %{http_code}", origin+"/whole")
			kit.Equal(t, "version and status", output, "2 200")
			kit.Equal(t, "the echo is whole", kit.ReadFile(echoed) == body.String(), true)
			kit.Contains(t, rig.Run(t, "curl", "-sS", "--http2-prior-knowledge", "--cacert", ca, "-I", origin), "HTTP/2 200")
		})
		t.Run("nghttp at "+origin, func(t *testing.T) {
			// With small windows, no HPACK table, padding, and a header of several frames.
			output := rig.Run(t, "nghttp", "--no-verify-peer", "-w", "14", "-W", "15", "-c", "0", "-b", "100", "--continuation",
				"-d", file, origin+"/whole")
			kit.Equal(t, "the echo is whole", strings.Contains(output, body.String()), true)
		})
		t.Run("Node at "+origin, func(t *testing.T) {
			output := rig.Run(t, "node", "-e", nodeClient, origin, ca, file)
			kit.Equal(t, "whole echoes", strings.Count(output, fmt.Sprintf("%x 7", sha256.Sum256([]byte(body.String())))), 8)
		})
	}
	t.Run("Chromium", func(t *testing.T) { newChromium(t).open(secure + "/page").shows("300 echoes over h2") })
}

func TestMutexesAreSampledOnDemand(t *testing.T) {
	const profile = "http://127.0.0.1:9090/debug/pprof/mutex"
	rig.Start(t, binary, "serve", "--url", home, "--manifests", t.TempDir()).AwaitPort("127.0.0.1:9090")
	b := kit.NewBrowser(t)
	b.Get(profile).Want(http.StatusBadRequest, "?seconds=")
	b.Get(profile+"?seconds=1", "X-Forwarded-For: 192.0.2.1").Want(http.StatusForbidden)
	packed := b.Get(profile + "?seconds=1").Want(http.StatusOK).Body
	kit.Contains(t, string(kit.Must(io.ReadAll(kit.Must(gzip.NewReader(strings.NewReader(packed)))))), "contentions")
}
