package http1

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// MaxReplyHeaderBytes bounds a reply's header, and its trailer.
const MaxReplyHeaderBytes = 256 << 10

// A Reply is a status line and header.
type Reply struct {
	Status int
	Reason string // the words after the status
	Fields Fields
	framing
}

// ReadReply reads a reply's head, and appends its fields to buffer.
func ReadReply(r *bufio.Reader, buffer Fields) (reply Reply, err error) {
	block, err := readBlock(r, MaxReplyHeaderBytes)
	if errors.Is(err, errHeaderTooLarge) {
		return reply, errors.New("the response headers are larger than 256 KiB")
	} else if err != nil {
		return reply, err
	}
	line, block := cutLine(block)
	version, rest, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(rest, " ")
	if httpguts.ValidHeaderFieldValue(reason) {
		reply.Reason = reason
	}
	reply.Status, _ = strconv.Atoi(code)
	knownVersion := version == "HTTP/1.1" || version == "HTTP/1.0"
	if len(code) != 3 || reply.Status < http.StatusContinue || !knownVersion {
		return reply, fmt.Errorf("the status line is %.40q", line)
	}
	reply.Fields, err = appendFields(buffer, block)
	if err != nil {
		return reply, err
	}
	reply.framing, err = readFraming(reply.Fields, version == "HTTP/1.0")
	if reply.chunked && reply.length >= 0 {
		// Chunking overrides the length, but a backend that sends both is not trusted with another request.
		reply.length = -1
		reply.close = true
	}
	return reply, err
}

// Length is that of the body, or -1 if it is not given.
func (r *Reply) Length() int64 { return r.length }

// Closes reports whether the connection may not be used again. Body may change that.
func (r *Reply) Closes() bool { return r.close }

// Body returns the reader of the body that follows, given the request's method. It fills in the trailer.
func (r *Reply) Body(from *bufio.Reader, method string, trailer *Fields) Body {
	b := Body{from: from, remaining: r.length, trailer: trailer, maxTrailer: MaxReplyHeaderBytes}
	switch {
	case method == http.MethodHead || !HasBody(r.Status):
		b.remaining = 0
	case r.chunked:
		b.chunks = httputil.NewChunkedReader(from) // which bears with the padding that old servers send
	case r.length < 0:
		r.close = true
	}
	return b
}

// HasBody reports whether an answer with this status may have one.
func HasBody(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}
