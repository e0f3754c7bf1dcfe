//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// An author writes odd but valid scripts.
type author struct {
	*rand.Rand
	// hasHTTP2 says that one side speaks that, which has no Upgrade.
	hasHTTP2 bool
}

func (a author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

// lines returns some in any order and spelling. Only those that any message may have are repeated.
func (a author) lines(once ...string) (text string) {
	all := slices.DeleteFunc(slices.Clone(once), func(string) bool { return a.IntN(3) > 0 })
	for range a.IntN(6) {
		all = append(all, a.pick("X-One: a", "X-One: b,  c", "X-Two:2", "X-Empty:", "X-Spaced:   a  b  ", "x_under: 1",
			"X.Dotted: 1", "X-Text: caf\xc3\xa9 \xe9", `X-Quoted: "a, b"; c=\d`, "x-amz-meta-camelCase: 1",
			"Pragma: no-cache", "Via: 1.1 other", "X-Long: "+strings.Repeat("v", 1500)))
	}
	a.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, line := range all {
		name, value, _ := strings.Cut(line, ":")
		text += a.pick(name, name, strings.ToLower(name), strings.ToUpper(name)) + ":" + value + "\r\n"
	}
	return text
}

// body returns the end of a head, and what follows it.
func (a author) body(mayBeChunked bool) string {
	content := strings.Repeat("0123456789", 7000)[:[]int{0, 1, 1024, 4096, 70_000}[a.IntN(5)]]
	if !mayBeChunked || content == "" || a.IntN(2) == 0 {
		return fmt.Sprintf("%s: %d\r\n\r\n%s", a.pick("Content-Length", "content-length"), len(content), content)
	}
	text := a.pick("Transfer-Encoding: chunked", "transfer-encoding: Chunked") + "\r\n\r\n"
	for content != "" {
		n := 1 + a.IntN(len(content))
		text, content = text+fmt.Sprintf("%X%s\r\n%s\r\n", n, a.pick("", ";a=b"), content[:n]), content[n:]
	}
	return text + "0\r\n\r\n"
}

func (a author) requestHead(method, version string) string {
	target := a.pick("/", "/a/b?c=d&e", "/a%2Fb%2f", "/caf%C3%A9?%26=%zz", "/a/?", "//a//b", "/a;b=c", "/a/./b/../c",
		"/a+b,c=@:$", "/?a[]=1&b={c}|d", "/%7Ea?X-Amz-Signature=a%2Bb", "http://HOST/absolute?a")
	return fmt.Sprintf("%s %s %s\r\n%s: HOST\r\n", method, target, version, a.pick("Host", "host")) + a.lines(
		`SOAPAction: "urn:a"`, "Content-MD5: 1B2M2Y8AsgTpgAmY7PhCfg==", "DNT: 1", "User-Agent: a/1 (b; c)",
		"Authorization: AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=content-length;host, Signature=0f",
		`Signature-Input: sig=("@method" "cookie");created=1`, "Cookie: a=1; b=\"2\"; c", "Accept-Encoding: gzip, br",
		"Content-Type: text/XML;charset=x", "Range: bytes=0-", "Depth: infinity", "Max-Forwards: 0", "Accept:")
}

func (a author) replyLines() string {
	return a.lines(`ETag: W/"a"`, `WWW-Authenticate: Basic realm="a"`, "Set-Cookie: a=b; path=/", "Set-Cookie: c=d",
		"X-XSS-Protection: 0", "Location: ../a b", "Content-Encoding: gzip", "Server: app/1", "Cache-Control: max-age=1",
		"Date: Sun, 06 Nov 1994 08:49:37 GMT", "P3P: CP=a", "DAV: 1, 2", "Vary: *")
}

func (a author) upgrade() script {
	protocol := a.pick("websocket", "WebSocket", "tcp", "SPDY/3.1")
	request, rest := a.requestHead("GET", "HTTP/1.1"), "\r\n"
	if a.IntN(2) == 0 {
		request, rest = a.requestHead("POST", "HTTP/1.1"), a.body(true)
	}
	request += "Sec-WebSocket-Key: a2V5\r\nUpgrade: " + protocol + "\r\n" +
		a.pick("Connection: Upgrade\r\n", "connection: keep-alive, upgrade\r\n") + rest
	if a.IntN(4) == 0 {
		return script{request, "HTTP/1.1 403 Not today\r\n" + a.body(true)}
	}
	return script{request, "HTTP/1.1 101 " + a.pick("Switching Protocols", "UPGRADED") + "\r\n" + a.replyLines() +
		"Connection: Upgrade\r\nUpgrade: " + protocol + "\r\nSec-WebSocket-Accept: b2s=\r\n\r\n"}
}

func (a author) script() (s script) {
	if !a.hasHTTP2 && a.IntN(5) == 0 {
		return a.upgrade()
	}
	method := a.pick("GET", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "MKCOL", "M-SEARCH",
		"PURGE", "QUERY", "VERSION-CONTROL")
	version := a.pick("HTTP/1.1", "HTTP/1.1", "HTTP/1.0")
	s.request = a.requestHead(method, version)
	if method[0] == 'P' || method != "HEAD" && a.IntN(3) == 0 {
		s.request += a.body(version == "HTTP/1.1")
	} else {
		s.request += "\r\n"
	}
	status := a.pick("200 OK", "200 Fine by me", "201 Created", "204 No Content", "207 Multi-Status", "299 Odd",
		"302 Moved Temporarily", "304 Not Modified", "401 Unauthorized", "418 caf\xc3\xa9", "500 ORA-00942", "599 Last")
	version = a.pick("HTTP/1.1", "HTTP/1.1", "HTTP/1.0")
	s.reply = version + " " + status + "\r\n" + a.replyLines()
	switch typed := "Content-Type: a/b; c=D\r\n"; {
	case status[1:3] == "04":
		s.reply += "\r\n"
	case method == "HEAD":
		s.reply += typed + "Content-Length: 1234\r\n\r\n"
	case version == "HTTP/1.0" && a.IntN(2) == 0:
		s.reply += typed + "\r\nuntil the connection ends"
	default:
		s.reply += typed + a.body(version == "HTTP/1.1")
	}
	return s
}

// proxysOwn are the lines that a proxy adds, or that are for one hop.
var proxysOwn = regexp.MustCompile(`(?i)^(x-forwarded-|x-real-ip|x-request-id|connection:|transfer-encoding:|` +
	`server: (nginx|gateway)|date: .* 2\d\d\d )`)

var (
	statedLength = regexp.MustCompile(`(?im)^content-length:`)
	zeroLength   = regexp.MustCompile(`^Content-Length: 0$`)
	statusCode   = regexp.MustCompile(`\d{3}`)
)

// essence leaves out what the manual says that the gateway writes anew.
func (a author) essence(seen sight, sent string) string {
	seen = seen.without(proxysOwn)
	seen.first = strings.TrimPrefix(strings.TrimPrefix(seen.first, "HTTP/1.1 "), "HTTP/1.0 ")
	if !statedLength.MatchString(sent) {
		seen = seen.without(statedLength)
	}
	return seen.unordered(func(name string) bool {
		return a.hasHTTP2 || slices.Contains([]string{"host", "upgrade", "content-length", "content-type"}, name)
	}).String()
}

func TestOddRequestsAndAnswersPassAsThroughNginx(t *testing.T) {
	w := newWire(t)
	for _, client := range []string{"http", "h2c"} {
		for _, backend := range []string{"http", "https", "h2c"} {
			a, failures := author{rand.New(rand.NewPCG(26, 7)), client == "h2c" || backend == "h2c"}, 0
			for i := 0; i < 250 && failures < 2; i++ {
				s := a.script()
				outcome := func(through proxyPorts) string {
					request, reply := w.play(s, through, client, backend)
					kit.Contains(t, request.first, s.method())
					if backend == "h2c" {
						reply.first = statusCode.FindString(reply.first) // each proxy makes up its own reason
						request = request.without(zeroLength)
					}
					if backend == "h2c" && s.method() == "HEAD" {
						reply = reply.without(statedLength) // nginx makes it 0
					}
					return a.essence(request, s.request) + a.essence(reply, s.reply)
				}
				if ours, theirs := outcome(gatewayPorts), outcome(nginxPorts); ours != theirs {
					failures++
					short := strings.NewReplacer(strings.Repeat("v", 1500), "v…").Replace
					t.Errorf("%s to %s, script %d:\n%.600q\n%.600q\nthe gateway:\n%s\nnginx:\n%s",
						client, backend, i, short(s.request), short(s.reply), short(ours), short(theirs))
				}
			}
		}
	}
}

func TestEachDifferenceFromNginxIsInTheManual(t *testing.T) {
	const (
		host    = " HTTP/1.1\r\nHost: HOST\r\n"
		get     = "GET /" + host
		chunked = "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX-Sum: 7\r\n\r\n"
		ok      = "HTTP/1.1 200 OK\r\n"
		empty   = "Content-Length: 0\r\n\r\n"
		upgrade = "Connection: Upgrade\r\nUpgrade: "
	)
	asks := func(request string) script { return script{request, ok + empty} }
	answers := func(reply string) script { return script{get + "\r\n", reply} }
	w, manual := newWire(t), kit.ReadFile(rig.Path("docs/http.md"))
	for _, tt := range []struct {
		listed string
		script
		// Each of these is seen through that proxy, and not through the other.
		ours, theirs string
	}{
		{"HTTP/0.9", asks("GET /\r\n\r\n"), "400 Bad Request", "GET / HTTP/1.1"},
		{"HTTP/1.2", asks("GET / HTTP/1.2\r\nHost: HOST\r\n\r\n"), "505", "200 OK"},
		{"empty line before", asks("\r\n" + get + "\r\n"), "400 Bad Request", "200 OK"},
		{"with no `Host`", asks("GET / HTTP/1.0\r\n\r\n"), "400 Bad Request", "200 OK"},
		{"`TRACE`", asks("TRACE /" + host + "\r\n"), "200 OK", "405"},
		{"in lower case", asks("get /" + host + "\r\n"), "200 OK", "400 Bad Request"},
		{"A raw `#`", asks("GET /a#b" + host + "\r\n"), "400 Bad Request", "200 OK"},
		{"`/../a`", asks("GET /../a" + host + "\r\n"), "200 OK", "400 Bad Request"},
		{"`Expect: 100-continue`", asks("PUT /" + host + "Expect: 100-continue\r\nContent-Length: 1\r\n\r\na"),
			"Expect: 100-continue", ""},
		{"Any other `Expect`", asks(get + "Expect: more\r\n\r\n"), "417", "200 OK"},
		{"no body and no length", asks("POST /" + host + "\r\n"), "X-Real-Ip: 127.0.0.1\nContent-Length: 0", ""},
		{"`Connection` names", asks(get + "Connection: X-Hop\r\nX-Hop: 1\r\n\r\n"), "", "X-Hop: 1"},
		{"`Proxy-Authorization`", asks(get + "Proxy-Authorization: a\r\n\r\n"), "", "Proxy-Authorization: a"},
		{"`Content_Length`", asks(get + "Content_Length: 1\r\n\r\n"), "", "Content_Length: 1"},
		{"`TE: trailers`", asks(get + "TE: trailers, gzip\r\n\r\n"), "TE: trailers\n", ""},
		{"Several `Cookie` lines", asks(get + "Cookie: a=1\r\nCookie: b=2\r\n\r\n"), "a=1; b=2", "Cookie: b=2"},
		{"Trailers", asks("POST /" + host + "Trailer: X-Sum\r\n" + chunked), "X-Sum: 7", ""},
		{"Trailers", answers(ok + chunked), "X-Sum: 7", ""},
		{"to `h2c`", asks(get + upgrade + "h2c\r\n\r\n"), "", "Upgrade: h2c"},
		{"several protocols", asks(get + upgrade + "a, b\r\n\r\n"), "", "Upgrade: a, b"},
		{"without `Connection: Upgrade`", asks(get + "Upgrade: a\r\n\r\n"), "", "Upgrade: a"},
		{"a GET with a body", asks(get + upgrade + "a\r\nContent-Length: 1\r\n\r\na"), "", "Upgrade: a"},
		{"`Upgrade` on any answer but 101", answers(ok + "Upgrade: h2\r\n" + empty), "", "Upgrade: h2"},
		{"`Proxy-Authenticate`", answers(ok + "Proxy-Authenticate: a\r\n" + empty), "", "Proxy-Authenticate: a"},
		{"on a 304", answers("HTTP/1.1 304 Not Modified\r\nContent-Type: a/b\r\nContent-Length: 5\r\n\r\n"),
			"", "Content-Type: a/b\nContent-Length: 5"},
		{"no reason", answers("HTTP/1.1 200 \r\n" + empty), "200 OK", "200 \n"},
		{"`X-Pad`", answers(ok + "X-Pad: a\r\n" + empty), "X-Pad: a", ""},
	} {
		kit.Contains(t, manual, tt.listed)
		ours := fmt.Sprint(w.play(tt.script, gatewayPorts, "http", "http"))
		theirs := fmt.Sprint(w.play(tt.script, nginxPorts, "http", "http"))
		isOnlyIn := func(seen, other, part string) bool {
			return part == "" || strings.Contains(seen, part) && !strings.Contains(other, part)
		}
		if !isOnlyIn(ours, theirs, tt.ours) || !isOnlyIn(theirs, ours, tt.theirs) {
			t.Errorf("%s: want %q only through the gateway:\n%s\nand %q only through nginx:\n%s",
				tt.listed, tt.ours, ours, tt.theirs, theirs)
		}
	}
}
