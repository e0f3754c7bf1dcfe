// Package header knows which headers are the gateway's word, however a client spells them. It is pure.
package header

import (
	"errors"
	"net/http"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// Token carries a token for the gateway, and leaves Authorization to the app.
const Token = "X-Gateway-Token" //nolint:gosec // a name

// ViaCall is the line of Via on the checks and mirrors that the gateway sends. Its own admin port refuses those.
const ViaCall = "1.1 gateway-call"

// AppendFolded appends a header's name with no punctuation and in lower case.
// Servers that turn headers into variables cannot tell X_Forwarded_User from
// X-Forwarded-User, so names are compared in this form.
func AppendFolded(folded []byte, name string) []byte {
	for i := range len(name) {
		if c := foldedBytes[name[i]]; c != 0 {
			folded = append(folded, c)
		}
	}
	return folded
}

// foldedBytes has zero for those that are left out.
var foldedBytes = func() (table [256]byte) {
	for _, c := range "0123456789abcdefghijklmnopqrstuvwxyz" {
		table[c], table[unicode.ToUpper(c)] = byte(c), byte(c) //nolint:gosec // it is ASCII
	}
	return table
}()

// FoldsTo reports whether AppendFolded would give that. It begins at the end, where names differ soonest.
func FoldsTo(name string, folded []byte) bool {
	left := len(folded)
	for i := len(name) - 1; i >= 0; i-- {
		c := foldedBytes[name[i]]
		if c == 0 {
			continue
		}
		left--
		if left < 0 || folded[left] != c {
			return false
		}
	}
	return left == 0
}

// Fold is AppendFolded as a string.
func Fold(name string) string { return string(AppendFolded(nil, name)) }

// IsFraming reports whether a folded name frames a message, or is for one hop.
func IsFraming(folded []byte) bool {
	switch string(folded) {
	case "connection", "proxyconnection", "keepalive", "proxyauthorization", "upgrade", "http2settings",
		"te", "trailer", "transferencoding", "contentlength", "expect", "host":
		return true
	}
	return false
}

// ParseName checks the name of a request header that a route is to set, and makes it canonical.
func ParseName(name string) (string, error) {
	folded := AppendFolded(nil, name)
	switch {
	case !httpguts.ValidHeaderFieldName(name) || len(folded) == 0:
		return "", errors.New("write a header's name, in letters, digits and dashes")
	case IsFraming(folded):
		return "", errors.New("that header belongs to the connection; choose another")
	case IsIdentity(folded), string(folded) == "xgatewaytoken", string(folded) == "cookie":
		return "", errors.New("that header says who is signed in, and is the gateway's to set; choose another")
	}
	return http.CanonicalHeaderKey(name), nil
}

// DescribesRequest reports whether the gateway tells apps in this header how the request arrived.
func DescribesRequest(name string) bool {
	switch Fold(name) {
	case "xforwardedfor", "xforwardedhost", "xforwardedproto", "xforwardedport", "xforwardedprefix",
		"xrealip", "xrequestid":
		return true
	}
	return false
}
