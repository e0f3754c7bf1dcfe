package tunnel

import (
	"errors"
	"io"

	"github.com/gobwas/ws"
)

// errBroken means that the stream has ended with no close frame.
var errBroken = errors.New("the connection was lost")

const errText = ws.ProtocolError("a tunnel takes only binary messages")

// IsMalformed reports whether a read has failed since the peer does not keep to the protocol.
func IsMalformed(err error) bool {
	_, is := errors.AsType[ws.ProtocolError](err)
	return is || errors.Is(err, ws.ErrHeaderLengthMSB)
}

// reader is the part of a Conn that belongs to the goroutine that reads.
type reader struct {
	left       int64 // of the payload of the frame in hand
	mask       [4]byte
	maskOffset int
	fragmented ws.State // set within a message of several frames
	failure    error    // ends all reading
	readSpace  [ws.MaxHeaderSize]byte
}

// Await waits until Read has something to return, so that no buffer is held meanwhile.
func (c *Conn) Await() error {
	for c.left == 0 && c.failure == nil && !c.hasReadAll.Load() {
		c.failure = c.nextFrame()
	}
	if c.hasReadAll.Load() {
		return io.EOF
	}
	return c.failure
}

// Read returns io.EOF only once the peer has said that it has no more to send.
func (c *Conn) Read(p []byte) (int, error) {
	if err := c.Await(); err != nil {
		return 0, err
	}
	// The rest of a frame is on its way, and to wait for it saves the caller many small writes.
	n, err := io.ReadFull(c.stream, p[:min(int64(len(p)), c.left)])
	if c.side.ServerSide() {
		ws.Cipher(p[:n], c.mask, c.maskOffset)
		c.maskOffset = (c.maskOffset + n) % len(c.mask)
	}
	c.left -= int64(n)
	c.failure = brokenIfEOF(err)
	return n, c.failure
}

// Wait follows the last Read. It answers pings and drops all else until the tunnel
// closes, and returns nil if both sides had sent all by then.
func (c *Conn) Wait() error {
	for c.failure == nil {
		if c.left == 0 {
			c.failure = c.nextFrame()
			continue
		}
		_, err := io.CopyN(io.Discard, c.stream, c.left)
		c.left, c.failure = 0, brokenIfEOF(err)
	}
	if closure, is := errors.AsType[*Closure](c.failure); is && closure.Code == Finished && c.isFinished() {
		return nil
	}
	return c.failure
}

// nextFrame reads a frame's header, and all of a control frame.
func (c *Conn) nextFrame() error {
	// A shallow wait keeps the stack of an idle tunnel small.
	if stream, can := c.stream.(interface{ Await() error }); can {
		if err := stream.Await(); err != nil {
			return brokenIfEOF(err)
		}
	}
	header, err := ws.ReadHeaderBuffer(c.stream, c.readSpace[:])
	if err != nil {
		return brokenIfEOF(err)
	}
	if err := ws.CheckHeader(header, c.side|c.fragmented); err != nil {
		return err
	}
	switch {
	case header.OpCode.IsControl():
		return c.readControl(header)
	case header.OpCode == ws.OpText:
		return errText
	case header.OpCode == ws.OpBinary && header.Fin && header.Length == 0:
		c.hasReadAll.Store(true)
		c.closeIfFinished()
	}
	c.left, c.mask, c.maskOffset, c.fragmented = header.Length, header.Mask, 0, 0
	if !header.Fin {
		c.fragmented = ws.StateFragmented
	}
	return nil
}

func (c *Conn) readControl(header ws.Header) error {
	payload := make([]byte, header.Length) // CheckHeader has bounded it
	if _, err := io.ReadFull(c.stream, payload); err != nil {
		return brokenIfEOF(err)
	}
	ws.Cipher(payload, header.Mask, 0)
	switch header.OpCode {
	case ws.OpPing:
		c.answerPing(payload)
	case ws.OpClose:
		code, reason := ws.ParseCloseFrameData(payload)
		return &Closure{code, reason}
	default:
	}
	return nil
}

// brokenIfEOF keeps a lost connection from passing for the end of the bytes.
func brokenIfEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBroken
	}
	return err
}
