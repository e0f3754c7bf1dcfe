package live

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/wire/compress"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// A strong ETag stands for the backend's own bytes, so a compressed answer needs another. To make the tag weak would
// fail every If-Match. So "v1" becomes "v1-gateway-gzip", and the backend gets "v1" back. If-Range keeps its mark
// and so never matches: a plain range does not continue a compressed download.

func markOf(coding compress.Coding) string { return "-gateway-" + coding.String() }

func marked(tag string, coding compress.Coding) string {
	if open, isQuoted := strings.CutSuffix(tag, `"`); isQuoted {
		return open + markOf(coding) + `"`
	}
	return tag + markOf(coding)
}

// changeTag is for an answer that is compressed.
func (o *Outgoing) changeTag(h http.Header) {
	switch tag := h.Get("Etag"); {
	case tag == "" || strings.HasPrefix(tag, "W/"):
	case !o.compression.LikeNginx:
		h.Set("Etag", marked(tag, o.accepted.Coding))
	case strings.HasPrefix(tag, `"`):
		h.Set("Etag", "W/"+tag)
	default:
		delete(h, "Etag")
	}
}

// confirmTag has a 304 name the copy that the client holds.
func (o *Outgoing) confirmTag(h http.Header) {
	tag := marked(h.Get("Etag"), o.accepted.Coding)
	listsTag := func(line string) bool { return strings.Contains(line, tag) }
	if h.Get("Etag") != "" && slices.ContainsFunc(o.request.Header["If-None-Match"], listsTag) {
		h.Set("Etag", tag)
	}
}

// unmarkTags gives the backend its own tags in the client's conditions. A cache lists all its copies in
// If-None-Match, and there only the one in the coding that this client wants may match.
func (o *Outgoing) unmarkTags(fields []upstream.Field) {
	for i, f := range fields {
		if f.Name != "If-Match" && f.Name != "If-None-Match" {
			continue
		}
		for _, coding := range compress.All {
			if f.Name == "If-Match" || !o.request.IsRead() || coding == o.accepted.Coding {
				fields[i].Value = strings.ReplaceAll(fields[i].Value, markOf(coding), "")
			}
		}
	}
}
