package kit

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Text returns so many bytes of markup that compresses well.
func Text(bytes int) string {
	var text strings.Builder
	for i := 0; text.Len() < bytes; i++ {
		fmt.Fprintf(&text, "<tr><td>Row %d</td><td>%d</td></tr>\n", i, i*7919%1000)
	}
	return text.String()[:bytes]
}

// Pages answers with Text as HTML. The query's "size" and "status" are those of the
// answer, and each other parameter is a line of its header.
func Pages(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	size := cmp.Or(query.Get("size"), "5000")
	status := Must(strconv.Atoi(cmp.Or(query.Get("status"), "200")))
	query.Del("size")
	query.Del("status")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", size)
	for name, values := range query {
		w.Header()[name] = values
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, Text(Must(strconv.Atoi(size))))
}

// Decoder undoes a Content-Encoding.
func Decoder(coding string, body io.Reader) io.Reader {
	switch coding {
	case "gzip":
		return Must(gzip.NewReader(body))
	case "br":
		return brotli.NewReader(body)
	case "zstd":
		return Must(zstd.NewReader(body, zstd.WithDecoderConcurrency(1)))
	}
	return body
}

// Decoded returns the reply's body with its Content-Encoding undone.
func (r Reply) Decoded() string {
	return string(Must(io.ReadAll(Decoder(r.Header.Get("Content-Encoding"), strings.NewReader(r.Body)))))
}
