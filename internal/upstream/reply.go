package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// This file reads HTTP/1.x replies. Unlike http.ReadResponse it makes one string
// of the whole head and no map, and it refuses every doubtful framing.

const maxResponseHeaderBytes = 256 << 10

var errHeaderTooLarge = errors.New("the response headers are larger than 256 KiB")

// A head is a reply's status line and header.
type head struct {
	status  int
	fields  Fields
	length  int64 // -1 if not given
	chunked bool
	close   bool // the connection may not be used again
}

// readBlock reads lines up to and including an empty one.
func readBlock(r *bufio.Reader) (string, error) {
	buffered, _ := r.Peek(r.Buffered())
	// Usually the whole block is buffered already, and ends in CRLF with no empty line before that.
	end := bytes.Index(buffered, []byte("\n\r\n"))
	if end > 1 && buffered[0] > ' ' && !bytes.Contains(buffered[:end+1], []byte("\n\n")) {
		block := string(buffered[:end+3])
		_, err := r.Discard(len(block))
		return block, err
	}
	var block []byte
	for start := 0; ; {
		piece, err := r.ReadSlice('\n')
		block = append(block, piece...)
		switch {
		case len(block) > maxResponseHeaderBytes:
			return "", errHeaderTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return "", io.ErrUnexpectedEOF
		case err != nil:
			return "", err
		}
		if line := string(block[start:]); line == "\r\n" || line == "\n" {
			return string(block), nil
		}
		start = len(block)
	}
}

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
		fields = append(fields, Field{http.CanonicalHeaderKey(name), textproto.TrimString(value)})
	}
	return fields, nil
}

// readHead reads a reply's head, and appends its fields to buffer.
func readHead(r *bufio.Reader, buffer Fields) (head, error) {
	block, err := readBlock(r)
	if err != nil {
		return head{}, err
	}
	line, block := cutLine(block)
	version, rest, _ := strings.Cut(line, " ")
	code, _, _ := strings.Cut(rest, " ")
	h := head{length: -1}
	h.status, _ = strconv.Atoi(code)
	knownVersion := version == "HTTP/1.1" || version == "HTTP/1.0"
	if len(code) != 3 || h.status < http.StatusContinue || !knownVersion {
		return h, fmt.Errorf("the status line is %.40q", line)
	}
	h.fields, err = appendFields(buffer, block)
	if err != nil {
		return h, err
	}
	return h, h.readFraming(version == "HTTP/1.0")
}

func (h *head) readFraming(http10 bool) error {
	keep := !http10
	for _, f := range h.fields {
		switch f.Name {
		case "Content-Length":
			n, err := strconv.ParseUint(f.Value, 10, 63)
			if err != nil || h.length >= 0 && h.length != int64(n) {
				return fmt.Errorf("the length %.40q is malformed, or one of two", f.Value)
			}
			h.length = int64(n)
		case "Transfer-Encoding":
			if http10 || h.chunked || len(f.Value) != len("chunked") || !strings.EqualFold(f.Value, "chunked") {
				return fmt.Errorf("the transfer coding %.40q is not supported", f.Value)
			}
			h.chunked = true
		case "Connection":
			keep = keep || httpguts.HeaderValuesContainsToken([]string{f.Value}, "keep-alive")
			h.close = h.close || f.Value != "keep-alive" && httpguts.HeaderValuesContainsToken([]string{f.Value}, "close")
		}
	}
	h.close = h.close || !keep
	if h.chunked && h.length >= 0 {
		// Chunking overrides the length, but a backend that sends both is not trusted with another request.
		h.length = -1
		h.close = true
	}
	return nil
}

// A body reads a reply's body, and fails if that is cut short.
type body struct {
	from      *bufio.Reader
	remaining int64     // -1 if the body has no stated length
	chunks    io.Reader // nil unless it is chunked
	trailer   *Fields
}

func (h *head) body(from *bufio.Reader, method string, trailer *Fields) body {
	b := body{from: from, remaining: h.length, trailer: trailer}
	switch {
	case method == http.MethodHead || h.status == http.StatusNoContent || h.status == http.StatusNotModified:
		b.remaining = 0
	case h.chunked:
		b.chunks = httputil.NewChunkedReader(from)
	case h.length < 0:
		h.close = true
	}
	return b
}

func (b *body) ended() bool { return b.remaining == 0 }

func (b *body) Read(p []byte) (int, error) {
	switch {
	case b.ended():
		return 0, io.EOF
	case b.chunks != nil:
		n, err := b.chunks.Read(p)
		if err == io.EOF { //nolint:errorlint // readers return it bare
			err = b.readTrailer()
		}
		return n, err
	case b.remaining < 0:
		return b.from.Read(p)
	}
	n, err := b.from.Read(p[:min(int64(len(p)), b.remaining)])
	b.remaining -= int64(n)
	if b.ended() {
		err = io.EOF
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// readTrailer returns io.EOF if all is well.
func (b *body) readTrailer() error {
	block, err := readBlock(b.from)
	if err == nil {
		*b.trailer, err = appendFields(nil, block)
	}
	if err != nil {
		return fmt.Errorf("the trailer: %w", err)
	}
	b.remaining = 0
	return io.EOF
}
