package http1

import (
	"cmp"
	"net/http"
)

// An http.Header keeps neither the order of its lines nor the case of their names, and some apps and clients
// depend on those. This file keeps both beside the header. Which lines there are, and their values, is for
// the header alone to say. So a line that has been removed or replaced there cannot come back from here.

// A Line says where a line stood in a request's header, and how its name was spelt.
type Line struct {
	Name, Spelling string
	Index          int       // among the values of Header[Name], which may no longer have it
	value          [1]string // the header's memory for it, which saves an allocation
}

// Lines returns those of the request that a writer answers, or nil if this package did not read that.
// They last as long as the request's header does.
func Lines(of http.ResponseWriter) []Line {
	if w, isOurs := of.(*writer); isOurs {
		return w.room.lines
	}
	return nil
}

// Imitate gives the next head the reason, order and spelling of a reply that ReadReply has read.
// WriteHeader may then leave the header's names without their values.
func Imitate(to http.ResponseWriter, reason string, like Fields) {
	if w, isOurs := to.(*writer); isOurs {
		w.reason, w.like = reason, like
	}
}

// appendLike takes one value out of the header for each of the fields, and adds its line.
func appendLike(b []byte, h http.Header, status int, like Fields) []byte {
	for _, f := range like {
		if values := h[f.Name]; len(values) > 0 && !isFraming(f.Name, status) {
			b = appendLines(b, cmp.Or(f.Spelling, f.Name), values[:1])
			h[f.Name] = values[1:]
		}
	}
	return b
}
