package kit

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Navigation and Fetch are the headers by which a browser marks those requests.
var (
	Navigation = []string{"Sec-Fetch-Mode: navigate", "Accept: text/html", "User-Agent: Mozilla/5.0"}
	Fetch      = []string{"Sec-Fetch-Mode: cors", "Accept: */*", "User-Agent: Mozilla/5.0"}
)

// A Browser keeps cookies, trusts the test CA, and finds every host name on loopback.
type Browser struct {
	t      testing.TB
	Client *http.Client
}

// NewBrowser returns a browser with no cookies.
func NewBrowser(t testing.TB) *Browser {
	return newBrowser(t, sizeLimited{Must(cookiejar.New(nil))}, "", "")
}

// Via returns the same browser, with connections to one port sent to another
// address, as a load balancer would pick a replica.
func (b *Browser) Via(port, address string) *Browser {
	return newBrowser(b.t, b.Client.Jar, port, address)
}

func newBrowser(t testing.TB, jar http.CookieJar, divertedPort, divertTo string) *Browser {
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: CA().Pool, MinVersion: tls.VersionTLS12}, ForceAttemptHTTP2: true,
		DisableCompression: true, MaxIdleConnsPerHost: 1024, ResponseHeaderTimeout: Patience,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if _, err := netip.ParseAddrPort(address); Port(address) == divertedPort {
				address = divertTo
			} else if err != nil {
				address = "127.0.0.1:" + Port(address)
			}
			return (&net.Dialer{}).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &Browser{t, &http.Client{
		Transport:     transport,
		Jar:           jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// sizeLimited drops large cookies, as browsers do.
type sizeLimited struct{ http.CookieJar }

func (j sizeLimited) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.CookieJar.SetCookies(u, slices.DeleteFunc(cookies, func(c *http.Cookie) bool {
		return len(c.Name)+len(c.Value) > 4096
	}))
}

// Cookies returns the Cookie header line that the browser would send to a URL.
func (b *Browser) Cookies(address string) string {
	var pairs []string
	for _, cookie := range b.Client.Jar.Cookies(Must(url.Parse(address))) {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}

// Cookie returns the value of one of those cookies, or "".
func (b *Browser) Cookie(address, name string) string {
	for _, cookie := range b.Client.Jar.Cookies(Must(url.Parse(address))) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

// A Reply is a whole response. Its Status is 0 if none came, and Body then says why.
type Reply struct {
	t      testing.TB
	URL    string
	Status int
	Proto  string
	Header http.Header
	Body   string
}

// NewRequest keeps the path's bytes. Each header is a "Name: value" line.
func NewRequest(method, address string, body io.Reader, headers ...string) *http.Request {
	request := Must(http.NewRequest(method, address, body))
	path, _, _ := strings.Cut(address[len(request.URL.Scheme+"://"+request.URL.Host):], "?")
	if !strings.HasPrefix(path, "//") {
		request.URL.Opaque = path
	}
	for _, line := range headers {
		if name, value, _ := strings.Cut(line, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header[name] = append(request.Header[name], value)
		}
	}
	return request
}

// Do sends one request, and follows no redirect.
func (b *Browser) Do(method, address string, body io.Reader, headers ...string) Reply {
	reply := Reply{t: b.t, URL: address}
	response, err := b.Client.Do(NewRequest(method, address, body, headers...))
	var content []byte
	if err == nil {
		defer response.Body.Close()
		content, err = io.ReadAll(response.Body)
	}
	if err != nil {
		reply.Body = err.Error()
		return reply
	}
	reply.Status, reply.Proto = response.StatusCode, response.Proto
	reply.Header, reply.Body = response.Header, string(content)
	return reply
}

// Get is Do for a plain GET.
func (b *Browser) Get(address string, headers ...string) Reply {
	return b.Do(http.MethodGet, address, nil, headers...)
}

// Visit navigates to a URL, following redirects.
func (b *Browser) Visit(address string, headers ...string) Reply {
	return b.Follow(b.Get(address, slices.Concat(Navigation, headers)...))
}

// Follow follows a reply's redirects.
func (b *Browser) Follow(reply Reply) Reply {
	for hops := 0; reply.Header.Get("Location") != "" && reply.Status/100 == 3; hops++ {
		if hops == 20 {
			b.t.Fatalf("a redirect loop through %s", reply.URL)
		}
		reply = b.Get(reply.Location(), Navigation...)
	}
	return reply
}

var (
	formAction  = regexp.MustCompile(`<form[^>]* action="([^"]*)"`)
	hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)"`)
)

// Submit posts a page's form with one field filled in, and follows no redirect.
func (b *Browser) Submit(page Reply, name, value string) Reply {
	b.t.Helper()
	if !strings.Contains(page.Body, "<form") {
		b.t.Fatalf("%s has no form: %v", page.URL, page.Unless(0))
	}
	action, fields := page.URL, url.Values{name: {value}}
	if found := formAction.FindStringSubmatch(page.Body); found != nil {
		action = page.resolve(html.UnescapeString(found[1]))
	}
	for _, found := range hiddenInput.FindAllStringSubmatch(page.Body, -1) {
		fields.Set(found[1], html.UnescapeString(found[2]))
	}
	return b.Do(http.MethodPost, action, strings.NewReader(fields.Encode()),
		append([]string{"Content-Type: application/x-www-form-urlencoded", "Sec-Fetch-Site: same-origin"}, Navigation...)...)
}

// SignIn visits a protected URL, signs in at the provider, and returns where that ends.
func (b *Browser) SignIn(address, user string) Reply {
	b.t.Helper()
	return b.Follow(b.Submit(b.Visit(address), "login", user))
}

// Await waits until a GET has the status.
func (b *Browser) Await(address string, status int, parts ...string) (reply Reply) {
	b.t.Helper()
	Eventually(b.t, func() error {
		reply = b.Get(address)
		return reply.Unless(status, parts...)
	})
	return reply
}

// Unless returns an error unless the reply has the status, and a body with every part.
func (r Reply) Unless(status int, parts ...string) error {
	if r.Status != status {
		_, text, found := strings.Cut(r.Body, "<main")
		if !found {
			text = r.Body
		}
		return fmt.Errorf("%.200s: status %d, want %d: %.700s", r.URL, r.Status, status, text)
	}
	return Lacks(r.Body, parts...)
}

// Want fails the test on an error from Unless.
func (r Reply) Want(status int, parts ...string) Reply {
	r.t.Helper()
	if err := r.Unless(status, parts...); err != nil {
		r.t.Error(err)
	}
	return r
}

func (r Reply) resolve(reference string) string {
	if strings.HasPrefix(reference, "http") {
		return reference
	}
	return Must(Must(url.Parse(r.URL)).Parse(reference)).String()
}

// Location returns the absolute URL that the reply redirects to.
func (r Reply) Location() string { return r.resolve(r.Header.Get("Location")) }

// Seen returns what an Echo backend saw.
func (r Reply) Seen() Seen {
	r.t.Helper()
	var seen Seen
	if err := r.Unless(http.StatusOK); err != nil || json.Unmarshal([]byte(r.Body), &seen) != nil {
		r.t.Fatalf("no backend's answer at %s: %v", r.URL, r.Unless(0))
	}
	return seen
}
