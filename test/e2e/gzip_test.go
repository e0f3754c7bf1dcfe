//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// gzipSnippets are pairs of a server-snippet and a configuration-snippet.
var gzipSnippets = [][2]string{
	{"", "gzip on;"},
	{"", "gzip_types text/css;"},
	{"gzip on; gzip_types text/css;", "gzip_types application/json; gzip_min_length 1k; gzip_comp_level 5;"},
	{"gzip on; expires 1h;", "gzip off; expires off;"},
	{"gzip_types *; gzip_proxied any; expires 30d;", "gzip on; gzip_vary on; gzip_http_version 1.0;"},
	{"", "gzip on; gzip_proxied expired no-cache private auth; gzip_disable msie6 Legacy;"},
	{"", `gzip on; gzip_proxied no_etag no_last_modified; gzip_disable "MSIE [1-6]\.(?!.*SV1)";`},
	{"", "gzip on; gzip_proxied expired; expires -1;"},
	{"", `expires "1y 2M 1w 1d 1h 30m 5"; add_header Cache-Control public;`},
	{"expires max;", ""},
	{"expires max;", "expires epoch;"},
	{"", "expires 0;"},
	{"", "expires modified +1h;"},
	{"", "expires modified 10y;"},
	{"", "expires @15h30m;"},
}

// gzipRequests are each a query for kit.Pages, and lines of the request's header.
var gzipRequests = func() [][]string {
	const via = "Via: 1.1 cdn"
	past := url.QueryEscape(time.Now().AddDate(0, 0, -1).UTC().Format(http.TimeFormat))
	return [][]string{
		{"Accept-Ranges=bytes&Etag=%22a%22"}, {"Etag=W/%22a%22"}, {"Etag=bare"},
		{"size=19"}, {"size=20"}, {"size=1023"}, {"size=1024"},
		{"Content-Type=text/css"}, {"Content-Type=application/json"}, {"Content-Type=image/png"},
		{"status=201"}, {"status=302"}, {"status=304"}, {"status=403"}, {"status=404"}, {"status=500"},
		{"Cache-Control=private&Cache-Control=max-age=5&Expires=" + past}, {"Last-Modified=" + past},
		{"", "User-Agent: Mozilla/4.0 (compatible; MSIE 6.0; Windows NT 5.1)"}, {"", "User-Agent: legacy/1"},
		{"", via}, {"Etag=%22a%22", via}, {"Last-Modified=" + past, via}, {"Expires=" + past, via},
		{"Cache-Control=private", via}, {"Cache-Control=no-store", via},
		{"Cache-Control=max-age=5", via, "Authorization: Basic YTpi"},
	}
}()

func TestGzipAndExpiresInSnippetsActAsInNginx(t *testing.T) {
	address := rig.PodIP() + ":8080"
	kit.Serve(t, kit.Listen(t, address), http.HandlerFunc(kit.Pages))
	manifests, servers := "", nginxAsIngress
	for i, snippets := range gzipSnippets {
		name := fmt.Sprint("site", i)
		manifests += kit.Service(name) + kit.Endpoints(name, address) + kit.NginxIngress(name, name+".test", "/",
			"gateway/auth: none", "server-snippet: "+snippets[0], "configuration-snippet: "+snippets[1])
		servers += fmt.Sprintf(
			"server { listen 127.0.0.1:81; server_name %s.test; %s location / { %s proxy_pass http://%s; }}",
			name, snippets[0], snippets[1], address)
	}
	serve(t, nil, "--manifests", kit.WriteFile(t.TempDir(), "routes.yaml", manifests))
	rig.Start(t, append([]string{"env", "TZ=UTC"}, rig.Nginx(t, servers)...)...).AwaitPort("127.0.0.1:81")
	b, compressed := kit.NewBrowser(t), 0
	b.Await("http://site0.test/", http.StatusOK)
	for i, snippets := range gzipSnippets {
		for _, asked := range gzipRequests {
			get := func(port string) kit.Reply {
				return b.Get(fmt.Sprintf("http://site%d.test:%s/?%s", i, port, asked[0]),
					append([]string{"Accept-Encoding: gzip, br, zstd"}, asked[1:]...)...)
			}
			began := time.Now()
			ours, theirs := get("80"), get("81")
			if difference := compareGzipped(ours, theirs, time.Since(began)+2*time.Second); difference != "" {
				t.Errorf("%q, %q: %s", snippets, asked, difference)
			}
			compressed += len(ours.Header["Content-Encoding"])
		}
		old := fmt.Sprintf("GET / HTTP/1.0\r\nHost: site%d.test\r\nAccept-Encoding: gzip\r\n\r\n", i)
		gzipsFor := func(address string) bool {
			conn := kit.Dial(t, address)
			kit.Must(io.WriteString(conn, old))
			return strings.Contains(string(kit.Must(io.ReadAll(conn))), "Content-Encoding: gzip")
		}
		kit.Equal(t, fmt.Sprint("gzip for HTTP/1.0 under ", snippets), gzipsFor("127.0.0.1:80"), gzipsFor("127.0.0.1:81"))
	}
	kit.Between(t, "compressed answers", compressed, 50, 150)
}

var maxAge = regexp.MustCompile(`max-age=(\d+)`)

// compareGzipped returns the first difference, or "". Times may be apart by the slack.
func compareGzipped(ours, theirs kit.Reply, slack time.Duration) string {
	essence := func(r kit.Reply) (text string, age time.Duration, expires time.Time) {
		control := strings.Join(r.Header["Cache-Control"], ", ")
		if found := maxAge.FindStringSubmatch(control); found != nil {
			age = time.Duration(kit.Must(strconv.Atoi(found[1]))) * time.Second
		}
		expires, _ = http.ParseTime(r.Header.Get("Expires")) // zero for none
		text = fmt.Sprintln(r.Status, r.Header["Content-Encoding"], r.Header["Etag"], r.Header["Accept-Ranges"],
			maxAge.ReplaceAllString(control, "max-age"), len(r.Decoded()))
		return text, age, expires
	}
	ourText, ourAge, ourDate := essence(ours)
	theirText, theirAge, theirDate := essence(theirs)
	if ourText != theirText || (ourAge-theirAge).Abs() > slack || ourDate.Sub(theirDate).Abs() > slack {
		return fmt.Sprint("the gateway: ", ours.Header, ourText, "nginx: ", theirs.Header, theirText)
	}
	return ""
}
