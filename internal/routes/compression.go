package routes

import (
	"regexp"
	"slices"
	"strings"
)

// Compression says which of a backend's answers are compressed.
type Compression struct {
	// Types are media types in lower case, or AnyType. Nil stands for text, and the usual others that shrink.
	Types []string
	// MinLength spares an answer that is known to be shorter, in bytes.
	MinLength int64
	// LikeNginx offers only gzip, and only for the statuses 200, 403 and 404. It makes an ETag weak.
	LikeNginx bool

	// The rest are the conditions of nginx's gzip_http_version, gzip_disable and gzip_proxied.
	SkipsHTTP10   bool
	SkippedAgents []*regexp.Regexp
	Proxied       Proxied
}

// UsualCompression is that of gateway/compress and --compress. It may not be changed.
var UsualCompression = &Compression{MinLength: 512}

// AnyType, in Types, matches every answer.
const AnyType = "*"

// Proxied says when the answer to a request with Via is compressed. Zero is always.
type Proxied uint16

// The conditions, which nginx names alike.
const (
	ProxiedOff Proxied = 1 << iota
	ProxiedAny
	ProxiedAuth
	ProxiedExpired
	ProxiedNoCache
	ProxiedNoStore
	ProxiedPrivate
	ProxiedNoLastModified
	ProxiedNoETag
)

// Has reports whether a condition is among them.
func (p Proxied) Has(condition Proxied) bool { return p&condition != 0 }

// usualTypes shrink well, though their names do not say that they are text.
var usualTypes = []string{
	"application/javascript", "application/x-javascript", "application/json", "application/x-ndjson",
	"application/xml", "application/yaml", "application/wasm", "application/vnd.ms-fontobject",
	"font/otf", "font/ttf", "image/bmp", "image/vnd.microsoft.icon", "image/x-icon",
}

// Covers reports whether answers with a Content-Type are compressed. gRPC has compression of its own,
// and an event stream would hold an encoder for hours, so those never are.
func (c *Compression) Covers(contentType string) bool {
	name, _, _ := strings.Cut(contentType, ";")
	name = strings.ToLower(strings.TrimSpace(name))
	switch {
	case name == "text/event-stream", strings.HasPrefix(name, "application/grpc"):
		return false
	case c.Types != nil:
		return slices.Contains(c.Types, name) || slices.Contains(c.Types, AnyType)
	}
	return strings.HasPrefix(name, "text/") || strings.HasSuffix(name, "+json") || strings.HasSuffix(name, "+xml") ||
		slices.Contains(usualTypes, name)
}
