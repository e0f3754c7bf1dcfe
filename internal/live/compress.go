package live

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/compress"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file decides whether an answer is compressed, and makes its header say so.

func describeCompression(r *routes.Route) []string {
	c := r.Action.Compression
	isTCP := r.Policy.IsTunnel || len(r.Won) > 0 && r.Won[0].Kind == routes.Connection
	switch {
	case c == nil || isTCP || r.ID.Source.Kind == routes.KindGRPCRoute || r.Action.NeedsNoBackend():
		return nil
	case c.LikeNginx:
		return []string{"compression of the answer with gzip"}
	}
	return []string{"compression of the answer with zstd, gzip or Brotli"}
}

var onlyGzip = []compress.Coding{compress.Gzip}

func (o *Outgoing) negotiateCoding(context.Context) *Reply {
	o.compression = o.selected.Route.Action.Compression
	offered := compress.All
	if o.compression.LikeNginx {
		offered = onlyGzip
	}
	o.accepted = compress.Negotiate(o.request.Header["Accept-Encoding"], offered)
	return nil
}

// Compress is given the backend's answer, once the client's header has had all other edits. It returns
// the encoder that the body must go through, which the caller releases, or nil if the body passes as it is.
func (o *Outgoing) Compress(client *listen.Incoming, response *upstream.Response) *compress.Encoder {
	if o.compression == nil {
		return nil
	}
	h, coding, counts := client.Writer.Header(), o.accepted.Coding, o.runner.shared.Metrics
	if response.Status == http.StatusNotModified {
		o.confirmTag(h)
	}
	if !o.isCompressible(h, response) {
		return nil
	}
	if !hasToken(h, "Vary", "Accept-Encoding") && !hasToken(h, "Vary", "*") {
		h.Add("Vary", "Accept-Encoding")
	}
	if coding == compress.Identity || !o.isWholeBody(h, response.Status) || o.sparesClient(client.Request, h) {
		return nil
	}
	if o.couldLeakByLength(client.Request) {
		counts.Compression("cross_origin")
		return nil
	}
	encoder := compress.Borrow(coding, client.Account, client.Writer)
	if encoder == nil {
		counts.Compression("no_memory")
		return nil
	}
	counts.Compression(coding.String())
	h.Set("Content-Encoding", coding.String())
	delete(h, "Content-Length")
	delete(h, "Accept-Ranges")
	o.changeTag(h)
	return encoder
}

func hasToken(h http.Header, name, token string) bool {
	return httpguts.HeaderValuesContainsToken(h[name], token)
}

// integrityFields vouch for the bytes that the backend sent, and would be false of any others.
var integrityFields = []string{"Content-Digest", "Repr-Digest", "Digest", "Content-Md5", "Signature"}

// IsIntegrityField reports whether a line of a header or a trailer has no place beside a body that was compressed.
func IsIntegrityField(f upstream.Field) bool { return slices.Contains(integrityFields, f.Name) }

// forbidsChange reports whether a line of an answer's header says that its body must stay as it is.
func forbidsChange(f upstream.Field) bool {
	lists := func(token string) bool { return httpguts.HeaderValuesContainsToken([]string{f.Value}, token) }
	switch f.Name {
	case "Content-Encoding":
		return f.Value != ""
	case "Cache-Control":
		return lists("no-transform")
	case "Trailer":
		return slices.ContainsFunc(integrityFields, lists)
	}
	return IsIntegrityField(f)
}

// isCompressible reports whether some client would get the resource compressed, so that caches need Vary.
// It heeds both the backend's header and the route's edits of that.
func (o *Outgoing) isCompressible(h http.Header, response *upstream.Response) bool {
	isKept := slices.ContainsFunc(response.Header, forbidsChange) ||
		h.Get("Content-Encoding") != "" || hasToken(h, "Cache-Control", "no-transform")
	if isKept || o.GRPC || o.Upgrade != "" {
		return false
	}
	c, contentType := o.compression, h.Get("Content-Type")
	switch response.Status {
	case http.StatusNotModified: // it seldom says what the resource is like
		return contentType == "" || c.Covers(contentType)
	case http.StatusPartialContent: // its length is not the resource's
		return c.Covers(contentType)
	}
	isShort := response.Length >= 0 && response.Length < c.MinLength && !o.accepted.RefusesIdentity
	return !isShort && c.Covers(contentType)
}

// isWholeBody reports whether the answer has a body that is no range, under a status that the route compresses.
func (o *Outgoing) isWholeBody(h http.Header, status int) bool {
	if o.request.Method == http.MethodHead || o.request.Header["Range"] != nil || h["Content-Range"] != nil {
		return false
	}
	switch status {
	case http.StatusOK, http.StatusForbidden, http.StatusNotFound:
		return true
	case http.StatusNoContent, http.StatusResetContent, http.StatusPartialContent, http.StatusNotModified:
		return false
	}
	return !o.compression.LikeNginx
}

// couldLeakByLength reports whether another origin's page may have had a browser ask for a personal answer.
// If that repeats a guess from the URL beside a secret, its compressed length tells how good the guess is (BREACH).
func (o *Outgoing) couldLeakByLength(wire *http.Request) bool {
	r := o.request
	isPersonal := r.Header["Cookie"] != nil || r.Header["Authorization"] != nil ||
		wire.TLS != nil && len(wire.TLS.PeerCertificates) > 0 || auth.IsRestricted(*o.selected, o.decision)
	return isPersonal && r.MayBeCrossOrigin()
}
