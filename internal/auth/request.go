package auth

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
)

// MaxTargetBytes bounds a request's path and query.
const MaxTargetBytes = 16 << 10

// A Request is the client's request as both doors describe it. The proxy saw
// it; the forward-auth server was told of it.
type Request struct {
	ID     string
	Method string
	Scheme string // the one that the browser sees
	Host   string // the Host header
	Target string // the path and query, as sent
	Header http.Header
	Client netip.Addr

	// Parse fills in the rest.
	Hostname string
	Path     string // escaped
	Query    string // with its question mark, if there is one
	port     string
}

// NewRequestID returns an ID for logs and pages. It is no secret.
func NewRequestID() string {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64()) //nolint:gosec // no secret
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64()) //nolint:gosec // no secret
	var text [32]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// ValidRequestID reports whether a front proxy's request ID is fit to adopt.
func ValidRequestID(id string) bool { return len(id) <= 128 && httpguts.ValidHeaderFieldName(id) }

// TargetOf returns a request's path and query with the client's own bytes.
func TargetOf(wire *http.Request) string {
	if wire.URL.Host == "" {
		return wire.RequestURI
	}
	_, _, target := SplitURL(wire.RequestURI)
	return target
}

// SplitURL splits an absolute URL without altering any part, as net/url would.
func SplitURL(absolute string) (scheme, host, target string) {
	scheme, rest, _ := strings.Cut(absolute, "://")
	end := strings.IndexAny(rest, "/?")
	if end < 0 {
		return scheme, rest, "/"
	}
	return scheme, rest[:end], "/" + strings.TrimPrefix(rest[end:], "/")
}

// ParseScheme reads X-Forwarded-Proto, where Traefik puts ws or wss for a WebSocket.
func ParseScheme(proto string) (string, bool) {
	switch strings.ToLower(proto) {
	case "http", "ws":
		return "http", true
	case "https", "wss":
		return "https", true
	}
	return "", false
}

var errTargetTooLong = errors.New("the path and query are longer than 16 KiB")

// Parse checks the request line and host, and splits them.
func (r *Request) Parse() error {
	var ok bool
	r.Hostname, r.port, ok = routes.SplitHost(r.Host)
	switch {
	case !ok:
		return errors.New("the host is not a valid name or address")
	case len(r.Target) > MaxTargetBytes:
		return errTargetTooLong
	case !httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect:
		return errors.New("the method is not supported")
	case !strings.HasPrefix(r.Target, "/") || hasSpaceOrControl(r.Target):
		// HTTP/2 lets a space through, which would split an HTTP/1.1 request line.
		return errors.New("the path must start with a slash, and have its spaces and control characters escaped")
	}
	r.Path = r.Target
	if mark := strings.IndexByte(r.Target, '?'); mark >= 0 {
		r.Path, r.Query = r.Target[:mark], r.Target[mark:]
	}
	return nil
}

func hasSpaceOrControl(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] == 0x7f {
			return true
		}
	}
	return false
}

// RefuseMalformed answers a request that could not be parsed.
func (r *Request) RefuseMalformed(w http.ResponseWriter, err error) {
	page := pages.Page{Status: http.StatusBadRequest, Title: "This request is not valid", Detail: err.Error(), Advice: "Check the address."}
	if errors.Is(err, errTargetTooLong) {
		page.Status = http.StatusRequestURITooLong
	}
	r.Reply(w, page)
}

// Reply sends one of the gateway's own pages.
func (r *Request) Reply(w http.ResponseWriter, page pages.Page) { page.Write(w, r.Header, r.ID) }

// header is Header.Get for a name that is already canonical.
func (r *Request) header(name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// A front proxy drops Upgrade from a check, but passes this header on.
func (r *Request) isWebSocket() bool { return r.header("Sec-Websocket-Key") != "" }

func (r *Request) isRead() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (r *Request) isPreflight() bool {
	return r.Method == http.MethodOptions && r.header("Origin") != "" && r.header("Access-Control-Request-Method") != ""
}

// IsNavigation reports whether a redirect to sign in could be followed to its end.
func (r *Request) IsNavigation() bool {
	if r.isWebSocket() || r.header("Authorization") != "" || r.header("X-Requested-With") == "XMLHttpRequest" {
		return false
	}
	if mode := r.header("Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate"
	}
	// Browsers send no Sec-Fetch headers over plain HTTP.
	accept := strings.TrimSpace(r.header("Accept"))
	if strings.Contains(accept, "text/html") {
		return r.isRead() || r.isFromBrowser()
	}
	return r.isRead() && (accept == "" || accept == "*/*") && !r.isScriptFetch()
}

func (r *Request) isFromBrowser() bool { return strings.HasPrefix(r.header("User-Agent"), "Mozilla/") }

// isScriptFetch tells a page's fetch over plain HTTP from curl, which accepts the same.
func (r *Request) isScriptFetch() bool {
	return r.isFromBrowser() && (r.header("Referer") != "" || r.header("Origin") != "")
}

// isCrossOrigin reports whether a page of another origin caused the request.
// A sibling subdomain counts, though SameSite cookies do not see it so.
func (r *Request) isCrossOrigin() bool {
	switch r.header("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := r.header("Origin")
		return origin != "" && origin != r.origin().String()
	}
	return true
}

// actsWithCookie reports whether the request can do more than a link could.
func (r *Request) actsWithCookie() bool {
	return !r.isRead() && r.Method != http.MethodOptions || r.isWebSocket() || r.header("Upgrade") != ""
}

// ClientAddress returns the last address in an X-Forwarded-For chain that is
// not a trusted proxy's; all before it are that client's own word. It returns
// the zero Addr, which no rule admits, if the chain does not say.
func ClientAddress(forwardedFor []string, trusted []netip.Prefix) netip.Addr {
	var client netip.Addr
	hops := strings.Split(strings.Join(forwardedFor, ","), ",")
	for i := len(hops) - 1; i >= 0; i-- {
		hop := strings.TrimSpace(hops[i])
		addr, err := netip.ParseAddr(hop)
		if err != nil {
			withPort, _ := netip.ParseAddrPort(hop) // the zero value is the answer to a bad hop
			addr = withPort.Addr()
		}
		if client = addr.Unmap(); !routes.Contains(trusted, client) {
			break
		}
	}
	return client
}
