// Package oauthclient knows the clients of the gateway's authorization server: what they say of
// themselves, and where they may be redirected. All are public clients, and none is stored.
package oauthclient

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// Bounds on what a client says of itself. A registration travels in its client ID, and so in each token.
const (
	MaxMetadataBytes = 16 << 10
	maxRedirects     = 8
	maxURLBytes      = 256
	maxNameRunes     = 60
)

// Metadata is the part of a registration (RFC 7591), or of a client ID metadata document, that is used.
type Metadata struct {
	Name      string   `json:"client_name,omitempty"`
	Redirects []string `json:"redirect_uris"`
}

// Hosts reports whether the operator accepts the redirects and the documents of a host.
type Hosts func(hostname, port string) bool

// ErrRedirect means that a client has no address that it may be redirected to.
var ErrRedirect = errors.New("redirect_uris needs an http address on 127.0.0.1, [::1] or localhost, " +
	"or an https address on a host of --oauth-clients")

// Parse reads metadata, and keeps the redirects that are accepted. A client
// often lists one for each way in which it can be run, and then uses one.
func (h Hosts) Parse(text []byte) (Metadata, error) {
	var m Metadata
	if len(text) > MaxMetadataBytes {
		return m, fmt.Errorf("it is longer than %d KiB", MaxMetadataBytes>>10)
	}
	if json.Unmarshal(text, &m) != nil {
		return Metadata{}, errors.New("it is not a JSON object with client_name as text and redirect_uris as a list")
	}
	m.Name = readable(m.Name)
	m.Redirects = slices.DeleteFunc(m.Redirects, func(address string) bool { return !h.Accept(address) })
	switch {
	case len(m.Redirects) == 0:
		return m, ErrRedirect
	case len(m.Redirects) > maxRedirects:
		return m, fmt.Errorf("it has more than %d redirect_uris", maxRedirects)
	}
	return m, nil
}

// readable leaves out what could reorder or hide the text around a name.
func readable(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, name)
	return fmt.Sprintf("%.*s", maxNameRunes, strings.Join(strings.Fields(name), " "))
}

// parseURL returns nil for an address that a browser might read otherwise than net/url does.
func parseURL(address string) *url.URL {
	isOdd := func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '#' }
	u, err := url.Parse(address)
	if err != nil || len(address) > maxURLBytes || strings.ContainsFunc(address, isOdd) || u.User != nil {
		return nil
	}
	if name, _, ok := urlpath.SplitHost(u.Host); !ok || !strings.HasPrefix(address, u.Scheme+"://"+name) {
		return nil
	}
	return u
}

func isLoopback(u *url.URL) bool {
	return u.Scheme == "http" && slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, u.Hostname())
}

// Accept reports whether any client may be redirected to an address.
func (h Hosts) Accept(address string) bool {
	u := parseURL(address)
	return u != nil && (isLoopback(u) || u.Scheme == "https" && h.has(u))
}

// Redirect returns the address that a request names, or nil if the client may not be sent there.
// It must be one of the client's exactly, but for the port on loopback, which a native app chooses as it runs.
func (h Hosts) Redirect(m Metadata, asked string) *url.URL {
	if asked == "" && len(m.Redirects) == 1 {
		asked = m.Redirects[0]
	}
	isListed := func(listed string) bool { return withoutLoopbackPort(listed) == withoutLoopbackPort(asked) }
	if !h.Accept(asked) || !slices.ContainsFunc(m.Redirects, isListed) {
		return nil
	}
	return parseURL(asked)
}

func withoutLoopbackPort(address string) string {
	if u := parseURL(address); u != nil && isLoopback(u) {
		return strings.Replace(address, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
	}
	return address
}

// Destination says where a redirect leads, for the person who is to allow it.
func Destination(redirect *url.URL) string {
	if isLoopback(redirect) {
		return "a program on this computer (" + redirect.Host + ")"
	}
	return redirect.Host
}

func (h Hosts) has(u *url.URL) bool { return h(u.Hostname(), cmp.Or(u.Port(), "443")) }
