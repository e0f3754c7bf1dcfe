package http1

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

// MaxTrailerBytes bounds a request's trailer.
const MaxTrailerBytes = 4 << 10

// A refusal is why a request cannot be read, and the status that says so.
type refusal struct {
	status int
	cause  error
}

func refuse(status int, cause string) *refusal { return &refusal{status, errors.New(cause)} }

// parseRequest fills in a request from its head.
func parseRequest(r *http.Request, block string, room *headerRoom) (framing, *refusal) {
	line, block := cutLine(block)
	if refused := parseRequestLine(r, line); refused != nil {
		return framing{}, refused
	}
	var buffer [usualFields]Field
	fields, err := appendFields(buffer[:0], block)
	if err != nil {
		return framing{}, &refusal{http.StatusBadRequest, err}
	}
	f, err := readFraming(fields, r.ProtoMinor == 0)
	switch {
	case f.length >= 0 && (f.chunked || fields.Get("Transfer-Encoding") != ""):
		return f, refuse(http.StatusBadRequest, "it has both Content-Length and Transfer-Encoding")
	case errors.Is(err, errCoding):
		return f, &refusal{http.StatusNotImplemented, err}
	case err != nil:
		return f, &refusal{http.StatusBadRequest, err}
	}
	r.Close, r.ContentLength = f.close, max(f.length, 0)
	if refused := fillHeader(r, fields, room); refused != nil || !f.chunked {
		return f, refused
	}
	r.ContentLength, r.TransferEncoding = -1, []string{"chunked"}
	if err := AnnounceTrailer(r); err != nil {
		return f, &refusal{http.StatusBadRequest, err}
	}
	return f, nil
}

func parseRequestLine(r *http.Request, line string) *refusal {
	var rest string
	r.Method, rest, _ = strings.Cut(line, " ")
	r.RequestURI, r.Proto, _ = strings.Cut(rest, " ")
	var isVersion bool
	r.ProtoMajor, r.ProtoMinor, isVersion = http.ParseHTTPVersion(r.Proto)
	switch {
	case !isVersion || !httpguts.ValidHeaderFieldName(r.Method):
		return refuse(http.StatusBadRequest, "the request line is malformed")
	case r.ProtoMajor != 1 || r.ProtoMinor > 1:
		return refuse(http.StatusHTTPVersionNotSupported, "the version is neither HTTP/1.0 nor HTTP/1.1")
	}
	target := r.RequestURI
	if r.Method == http.MethodConnect && !strings.HasPrefix(target, "/") {
		target = "http://" + target
	}
	var err error
	r.URL, err = url.ParseRequestURI(target)
	if err != nil {
		return refuse(http.StatusBadRequest, "the path is malformed")
	}
	return nil
}

func fillHeader(r *http.Request, fields Fields, room *headerRoom) *refusal {
	h, lines := room.take(len(fields))
	hosts := 0
	for i, f := range fields {
		if f.Name == "Host" {
			r.Host = f.Value
			hosts++
			continue
		}
		former := h[f.Name]
		lines[i] = Line{f.Name, f.Spelling, len(former), [1]string{f.Value}}
		switch {
		case f.Name == "Transfer-Encoding", f.Name == "Content-Length" && former != nil:
		case former == nil:
			h[f.Name] = lines[i].value[:]
		default:
			h[f.Name] = append(former, f.Value)
		}
	}
	if hosts > 1 || hosts == 0 && r.ProtoMinor == 1 || !httpguts.ValidHostHeader(r.Host) {
		return refuse(http.StatusBadRequest, "it needs one valid Host header")
	}
	r.Host, r.Header = cmp.Or(r.URL.Host, r.Host), h
	return nil
}

// AnnounceTrailer moves the names in the header Trailer to the request's field of that name.
func AnnounceTrailer(r *http.Request) error {
	for _, line := range r.Header["Trailer"] {
		for name := range strings.SplitSeq(line, ",") {
			switch name = http.CanonicalHeaderKey(textproto.TrimString(name)); name {
			case "":
			case "Transfer-Encoding", "Trailer", "Content-Length":
				return errors.New("the trailer may not hold " + name)
			default:
				addToTrailer(r, name)
			}
		}
	}
	delete(r.Header, "Trailer")
	return nil
}

func addToTrailer(r *http.Request, name string, values ...string) {
	if r.Trailer == nil {
		r.Trailer = http.Header{}
	}
	r.Trailer[name] = append(r.Trailer[name], values...)
}

// A requestBody may be read on another goroutine than the handler's, but not once the handler has returned.
type requestBody struct {
	Body
	request *http.Request
	writer  *writer
	fields  Fields
	// waits says that the client wants a 100 before it sends.
	waits bool
	err   error
	ended atomic.Bool
}

func newRequestBody(w *writer, f framing, waits bool) *requestBody {
	b := &requestBody{request: w.request, writer: w, waits: waits}
	b.Body = Body{from: w.conn.reader, remaining: f.length, trailer: &b.fields, maxTrailer: MaxTrailerBytes, strict: true}
	if f.chunked {
		b.chunks = &strictChunks{from: b.from}
	}
	return b
}

func (b *requestBody) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.waits {
		b.waits = false
		b.writer.sendContinue()
	}
	n, b.err = b.Body.Read(p)
	if b.err == io.EOF { //nolint:errorlint // readers return it bare
		for _, f := range b.fields {
			addToTrailer(b.request, f.Name, f.Value)
		}
		b.ended.Store(true)
	}
	return n, b.err
}

// HasWholeBody reports whether a request's body can be read to its end with no wait. No read may be under way.
func HasWholeBody(of http.ResponseWriter) bool {
	w, isOurs := of.(*writer)
	return isOurs && w.body != nil && w.body.chunks == nil && w.body.remaining <= int64(w.conn.reader.Buffered())
}

// Close does nothing. If some of the body is unread, the connection is closed after the answer.
func (b *requestBody) Close() error { return nil }

func (b *requestBody) isUnread() bool { return b != nil && !b.ended.Load() }
