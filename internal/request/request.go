// Package request describes the client's request: its URL, its address and ID, and
// what kind of client sent it. It is pure.
package request

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// MaxTargetBytes bounds a request's path and query.
const MaxTargetBytes = 16 << 10

// A Request is the client's request, either as the proxy received it or as a
// front proxy described it to the forward-auth server.
type Request struct {
	ID     string
	Method string
	Scheme string // the one that the browser sees
	Host   string // the Host header
	Target string // the path and query, as sent
	Header http.Header
	Client netip.Addr
	// Listener is the name of the one that took the request; empty for the main pair.
	Listener string
	// Peer is the other end of the connection. It differs from Client only if it is a trusted proxy.
	Peer        netip.Addr
	TrustedPeer bool

	// Parse fills in the rest.
	Hostname string
	Path     string // escaped
	Query    string // with its question mark, if there is one
	Port     string // empty if Host has none
}

// NewID returns an ID for logs and pages. It is no secret.
func NewID() string {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64()) //nolint:gosec // no secret
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64()) //nolint:gosec // no secret
	var text [32]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// ValidID reports whether a front proxy's request ID is fit to adopt.
func ValidID(id string) bool { return len(id) <= 128 && httpguts.ValidHeaderFieldName(id) }

// TargetOf returns a request's path and query with the client's own bytes.
func TargetOf(wire *http.Request) string {
	if wire.URL.Host == "" {
		return wire.RequestURI
	}
	_, _, target := urlpath.SplitURL(wire.RequestURI)
	return target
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

// ErrTargetTooLong means that a request is past MaxTargetBytes.
var ErrTargetTooLong = errors.New("the path and query are longer than 16 KiB")

// Parse checks the request line and host, and splits them.
func (r *Request) Parse() error {
	var ok bool
	r.Hostname, r.Port, ok = urlpath.SplitHost(r.Host)
	switch {
	case !ok:
		return errors.New("the host is not a valid name or address")
	case len(r.Target) > MaxTargetBytes:
		return ErrTargetTooLong
	case !httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect:
		return errors.New("the method is not supported")
	case !strings.HasPrefix(r.Target, "/") || urlpath.HasSpaceOrControl(r.Target):
		// HTTP/2 lets a space through, which would split an HTTP/1.1 request line.
		return errors.New("the path must start with a slash, and have its spaces and control characters escaped")
	case strings.Contains(r.Target, "#"):
		// Some apps drop what follows it, and would read another path or query than the one that was judged.
		return errors.New("the URL has a fragment; leave it out, or write # as %23")
	}
	r.Path = r.Target
	if mark := strings.IndexByte(r.Target, '?'); mark >= 0 {
		r.Path, r.Query = r.Target[:mark], r.Target[mark:]
	}
	return nil
}

// Get is Header.Get for a name that is already canonical.
func (r *Request) Get(name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Parameters parses the query anew, and leaves out each pair that is malformed.
func (r *Request) Parameters() url.Values {
	values, _ := url.ParseQuery(strings.TrimPrefix(r.Query, "?"))
	return values
}

// Cookies yields each cookie's name and value. Unlike net/http's reader it
// allocates nothing, and accepts an app's malformed cookie.
func (r *Request) Cookies() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, line := range r.Header["Cookie"] {
			for pair := range strings.SplitSeq(line, ";") {
				name, value, _ := strings.Cut(pair, "=")
				if !yield(strings.TrimSpace(name), strings.TrimSpace(value)) {
					return
				}
			}
		}
	}
}

// Cookie returns the value of the first cookie with the name.
func (r *Request) Cookie(wanted string) (string, bool) {
	for name, value := range r.Cookies() {
		if name == wanted {
			return value, true
		}
	}
	return "", false
}

// Origin returns the scheme, host and port as a browser would write them.
func (r *Request) Origin() string { return urlpath.Origin(r.Scheme, r.Hostname, r.Port) }

// URL returns the request's URL, to come back to after sign-in. It is absolute, since a front proxy
// would resolve a relative one against our address. That also makes a path like //a.test harmless.
func (r *Request) URL() string { return r.Origin() + urlpath.EscapeNonASCII(r.Target) }

// Log writes a line about the request. It leaves out the query, where codes and tokens travel.
func (r *Request) Log(to *slog.Logger, level slog.Level, message string, attrs ...slog.Attr) {
	attrs = append(attrs,
		slog.String("host", r.Hostname),
		slog.String("path", fmt.Sprintf("%.200s", r.Path)),
		slog.String("request_id", r.ID))
	to.LogAttrs(context.Background(), level, message, attrs...)
}

// PortOrDefault returns the port that the client asked for.
func (r *Request) PortOrDefault() string { return cmp.Or(r.Port, urlpath.DefaultPort(r.Scheme)) }

// IsConnection reports whether it stands for a TCP connection, which has only a client and maybe a host name.
func (r *Request) IsConnection() bool { return r.Method == "" }
