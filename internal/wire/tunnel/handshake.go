// Package tunnel carries one TCP connection inside a WebSocket (RFC 6455), for the gateway and for "gateway connect".
//
// Binary messages hold the bytes, and an empty one says that its sender has no more. Once both
// sides have sent that, they close with the code 1000. Any other close frame gives a reason.
package tunnel

import (
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // RFC 6455 asks for it, and nothing secret rests on it
	"encoding/base64"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	// Protocol is the WebSocket's subprotocol.
	Protocol = "gateway.tunnel.v1"
	// Marker is a header of the answer to a plain request for a tunnel's URL. Its value is Protocol.
	Marker = "X-Gateway-Tunnel"
)

const (
	keyHeader      = "Sec-Websocket-Key"
	acceptHeader   = "Sec-Websocket-Accept"
	versionHeader  = "Sec-Websocket-Version"
	protocolHeader = "Sec-Websocket-Protocol"

	version  = "13"
	keyBytes = 16
)

// Offer makes a request's header that of a handshake.
func Offer(request http.Header) {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // it never fails
	setUpgrade(request)
	request.Set(versionHeader, version)
	request.Set(keyHeader, base64.StdEncoding.EncodeToString(key))
}

// IsOffered reports whether a request that asks to switch to a protocol is a tunnel's handshake.
func IsOffered(r *http.Request, upgrade string) bool {
	key, err := base64.StdEncoding.DecodeString(r.Header.Get(keyHeader))
	return strings.EqualFold(upgrade, "websocket") && r.Method == http.MethodGet && r.ContentLength == 0 &&
		r.ProtoAtLeast(1, 1) && r.Header.Get(versionHeader) == version && err == nil && len(key) == keyBytes &&
		httpguts.HeaderValuesContainsToken(r.Header[protocolHeader], Protocol)
}

// Accept makes an answer's header that of the 101 for a handshake.
func Accept(answer, request http.Header) {
	setUpgrade(answer)
	answer.Set(acceptHeader, proofFor(request))
}

// Decline has an answer's header say which handshake would be taken.
func Decline(answer http.Header) {
	answer.Set(Marker, Protocol)
	answer.Set(versionHeader, version)
}

// IsAccepted reports whether the header of a 101 opens a tunnel, and not some other WebSocket.
func IsAccepted(answer, request http.Header) bool {
	return answer.Get(protocolHeader) == Protocol && answer.Get(acceptHeader) == proofFor(request)
}

func setUpgrade(header http.Header) {
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")
	header.Set(protocolHeader, Protocol)
}

func proofFor(request http.Header) string {
	const suffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
	sum := sha1.Sum([]byte(request.Get(keyHeader) + suffix)) //nolint:gosec // see the import
	return base64.StdEncoding.EncodeToString(sum[:])
}
