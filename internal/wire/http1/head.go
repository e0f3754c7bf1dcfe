// Package http1 reads HTTP/1.x messages, and serves requests. Unlike net/http it makes one
// string of a whole head and starts no goroutine for a request, and it refuses every doubtful framing.
package http1

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	errHeaderTooLarge = errors.New("the header is too large")
	errCoding         = errors.New("is not supported")
)

// A Field is one line of a header.
type Field struct {
	Name, Value string
	// Spelling, if set, is Name in the case that it came in. It is only ever written out: all else goes by Name.
	Spelling string
}

// Fields are the lines of a header, with canonical names.
type Fields []Field

// Get returns the first value for a name, or "".
func (fields Fields) Get(name string) string {
	for _, f := range fields {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// readBlock reads lines up to and including an empty one.
func readBlock(r *bufio.Reader, limit int) (string, error) {
	buffered, _ := r.Peek(r.Buffered())
	// Usually the whole block is buffered already.
	if length := blockLength(buffered); length > 0 {
		block := string(buffered[:length])
		_, err := r.Discard(len(block))
		return block, err
	}
	var block []byte
	for start := 0; ; {
		piece, err := r.ReadSlice('\n')
		block = append(block, piece...)
		switch {
		case len(block) > limit:
			return "", errHeaderTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return "", io.ErrUnexpectedEOF
		case err != nil:
			return "", err
		}
		if isEmptyLine(block[start:]) {
			return string(block), nil
		}
		start = len(block)
	}
}

// blockLength counts the bytes up to and including the first empty line. It is zero if there is none.
func blockLength(text []byte) (length int) {
	for line := range bytes.Lines(text) {
		length += len(line)
		if isEmptyLine(line) {
			return length
		}
	}
	return 0
}

func isEmptyLine(line []byte) bool { return string(line) == "\r\n" || string(line) == "\n" }

func cutLine(block string) (line, rest string) {
	line, rest, _ = strings.Cut(block, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func appendFields(fields Fields, block string) (Fields, error) {
	for line, rest := cutLine(block); line != ""; line, rest = cutLine(rest) {
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			// Without the value, which may be a secret.
			return nil, fmt.Errorf("the header line that starts %.20q is malformed", name)
		}
		fields = append(fields, Field{http.CanonicalHeaderKey(name), textproto.TrimString(value), name})
	}
	return fields, nil
}

// framing is what a header says of its body and its connection.
type framing struct {
	length  int64 // -1 if not given
	chunked bool
	close   bool // the connection may not be used again
}

func readFraming(fields Fields, http10 bool) (framing, error) {
	h, keep, stated := framing{length: -1}, !http10, ""
	for _, f := range fields {
		switch f.Name {
		case "Content-Length":
			n, err := strconv.ParseUint(f.Value, 10, 63)
			if err != nil || h.length >= 0 && f.Value != stated {
				return h, fmt.Errorf("the length %.40q is malformed, or one of two", f.Value)
			}
			h.length, stated = int64(n), f.Value
		case "Transfer-Encoding":
			if http10 {
				return h, errors.New("HTTP/1.0 has no Transfer-Encoding")
			}
			if h.chunked || len(f.Value) != len("chunked") || !strings.EqualFold(f.Value, "chunked") {
				return h, fmt.Errorf("the transfer coding %.40q %w", f.Value, errCoding)
			}
			h.chunked = true
		case "Connection":
			keep = keep || hasToken(f.Value, "keep-alive")
			h.close = h.close || f.Value != "keep-alive" && hasToken(f.Value, "close")
		}
	}
	h.close = h.close || !keep
	return h, nil
}

func hasToken(value, token string) bool {
	return httpguts.HeaderValuesContainsToken([]string{value}, token)
}
