package http2

import (
	"net/http"
	"strings"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wire/budget"
)

const (
	// fieldOverhead is what a field counts for beside its text (RFC 9113, 6.5.2).
	fieldOverhead = 32
	// usualFields is the most that a request usually has, each cookie being one. Room for more is not kept.
	usualFields = 64
	// largeHeaderBytes is one that may be charged as outsize, until its handler knows who has sent it.
	largeHeaderBytes = 16 << 10
)

// A headerBlock is a header or a trailer, as it is being decoded. Its text is mostly shared with HPACK's table.
type headerBlock struct {
	id             uint32
	endsStream     bool
	dependsOnSelf  bool
	fields         []hpack.HeaderField
	size           int // as the limit counts it
	frames, length int
	isSplit        bool
	held           budget.Charge // while more frames are to come
}

// maxBlockBytes is as far as we read a header that is too large, so as to answer 431 and keep the connection.
func (c *conn) maxBlockBytes() int { return 2 * c.server.MaxHeaderBytes }

func (c *conn) isBlockTooLarge() bool { return c.block.size > c.server.MaxHeaderBytes }

func (c *conn) beginBlock(f *h2.HeadersFrame) {
	c.block = headerBlock{
		id:            f.StreamID,
		endsStream:    f.StreamEnded(),
		dependsOnSelf: f.HasPriority() && f.Priority.StreamDep == f.StreamID,
		fields:        c.block.fields,
	}
	c.decoder.SetEmitEnabled(true)
}

func (c *conn) addField(f hpack.HeaderField) {
	c.block.size += len(f.Name) + len(f.Value) + fieldOverhead
	if f.Name == "trailer" { // each name in it becomes a field
		c.block.size += strings.Count(f.Value, ",") * fieldOverhead
	}
	if c.isBlockTooLarge() {
		c.decoder.SetEmitEnabled(false)
		return
	}
	c.block.fields = append(c.block.fields, f)
}

func (c *conn) takeFragment(fragment []byte, isLast bool) (mustYield bool, err error) {
	b := &c.block
	b.frames++
	b.length += len(fragment)
	if b.frames > maxBlockFrames || b.length > c.maxBlockBytes() {
		return false, fault(h2.ErrCodeEnhanceYourCalm, "a header has too many %v frames", h2.FrameContinuation)
	}
	_, err = c.decoder.Write(fragment)
	if err == nil && isLast {
		err = c.decoder.Close()
	}
	if err != nil {
		return false, &connError{h2.ErrCodeCompression, err.Error()}
	}
	if !isLast {
		c.awaitRestOfBlock()
		return false, nil
	}
	defer c.releaseBlock()
	return c.takeBlock()
}

func (c *conn) awaitRestOfBlock() {
	b := &c.block
	if !b.isSplit {
		b.isSplit = true
		c.readWithin(c.server.HeaderTimeout)
	}
	c.Account.Release(b.held)
	b.held = budget.UnfinishedHeader(b.length, len(b.fields))
	c.Account.Hold(b.held)
}

func (c *conn) releaseBlock() {
	b := &c.block
	if b.isSplit {
		c.readWithin(0)
		c.Account.Release(b.held)
		// The decoder never gives back the buffer in which it has joined the frames.
		if more := 2*b.length - c.decoderBytes; more > 0 {
			c.Account.Hold(budget.Buffer(more))
			c.decoderBytes += more
		}
	}
	clear(b.fields)
	if cap(b.fields) > 2*usualFields {
		b.fields = nil
	}
	c.block = headerBlock{fields: b.fields[:0]}
}

// takeBlock is given a whole one.
func (c *conn) takeBlock() (mustYield bool, err error) {
	b := &c.block
	if s := c.streams[b.id]; s != nil {
		s.takeTrailer(b)
		return false, nil
	}
	switch {
	case b.id%2 == 0:
		return false, fault(h2.ErrCodeProtocol, "a %v frame has an even stream number", h2.FrameHeaders)
	case c.isAbandoned(b.id):
		c.lastID = max(c.lastID, b.id)
		return false, c.countOverhead(h2.FrameHeaders)
	case b.id <= c.lastID:
		return false, fault(h2.ErrCodeProtocol, "a %v frame is for a stream that is closed", h2.FrameHeaders)
	}
	c.lastID = b.id
	if len(c.streams) >= maxStreams || c.handlers >= maxHandlers {
		c.sendReset(b.id, h2.ErrCodeRefusedStream, !b.endsStream)
		c.countReset()
		return false, nil
	}
	c.openStream(b)
	// Until a handler has let the client in, its streams are charged to the small part of the budget.
	return !c.Account.IsTrusted() || b.size > largeHeaderBytes, nil
}

// openStream pays for a request before it builds one, since a few bytes on the wire can stand for a whole header.
func (c *conn) openStream(b *headerBlock) {
	handler := c.server.Handler
	if c.isBlockTooLarge() {
		handler = http.HandlerFunc(c.server.refuseTooLarge)
		clear(b.fields)
		b.fields = append(b.fields[:0], standIn...)
	}
	s := c.newStream(b.id, b.endsStream, sizeOf(b))

	problem := "it depends on itself"
	switch {
	case c.Context.Err() != nil: // there was no room
		c.stop(errClosed)
	case !b.dependsOnSelf:
		problem = s.buildRequest(b.fields)
	}
	if problem == "" {
		c.overhead.earn(overheadPerFrame) // so that a client which cancels much meets the gentler limit on resets
		s.handler = handler
		c.server.runners.start(s)
		return
	}
	s.refuse(h2.ErrCodeProtocol, problem)
	s.leave()
}

func sizeOf(b *headerBlock) budget.HeaderSize {
	var size budget.HeaderSize
	hasCookie := false
	for _, f := range b.fields {
		switch {
		case f.Name == ":path":
			size.AddTarget(f.Value)
		case f.IsPseudo():
			size += budget.HeaderSize(len(f.Value))
		case f.Name == "cookie" && hasCookie:
			size += budget.HeaderSize(len(cookieSeparator) + len(f.Value))
		default:
			size.AddField(f.Name, f.Value)
			hasCookie = hasCookie || f.Name == "cookie"
		}
		if f.Name == "trailer" {
			for name := range strings.SplitSeq(f.Value, ",") {
				size.AddField(name, "")
			}
		}
	}
	return size
}

// standIn takes the place of a header that is too large.
var standIn = []hpack.HeaderField{
	{Name: ":method", Value: http.MethodGet}, {Name: ":scheme", Value: "https"}, {Name: ":path", Value: "/"},
}

func (s *Server) refuseTooLarge(w http.ResponseWriter, _ *http.Request) {
	text := "431 Request Header Fields Too Large: the header is too large\n" + s.Signature
	http.Error(w, strings.TrimSuffix(text, "\n"), http.StatusRequestHeaderFieldsTooLarge)
}
