package tunnel

import (
	"bytes"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"

	"github.com/gobwas/ws"
)

// maxCopiedBytes is the most that the server copies so that it shares a write with its frame's header.
const maxCopiedBytes = 8 << 10

var frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writer is the part of a Conn that sends frames.
type writer struct {
	writeMu    sync.Mutex
	writeErr   error // set once no frame may follow
	writeSpace [ws.MaxHeaderSize]byte

	// ping is the payload of the latest ping that has yet to be answered.
	ping atomic.Pointer[[]byte]
}

// Write sends one message.
func (c *Conn) Write(p []byte) (int, error) {
	if len(p) == 0 { // which would be a half-close
		return 0, nil
	}
	if err := c.send(ws.OpBinary, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite tells the peer that no more bytes will come. Those of the other direction go on.
func (c *Conn) CloseWrite() error {
	c.writeMu.Lock()
	c.hasSentAll.Store(true) // under the lock, so that the reader's close frame cannot overtake the message
	err := c.sendLocked(ws.OpBinary, nil)
	c.writeMu.Unlock()
	c.closeIfFinished()
	return err
}

func (c *Conn) sendClose(why Closure) {
	_ = c.send(ws.OpClose, ws.NewCloseFrameBody(why.Code, why.Reason)) // one has been sent, or the peer is gone
}

// answerPing does not wait for a write that is held up, since that may itself be waiting for our reading.
// However many pings come meanwhile, one goroutine answers the last.
func (c *Conn) answerPing(payload []byte) {
	if c.ping.Swap(&payload) != nil {
		return
	}
	go func() {
		c.writeMu.Lock()
		defer c.writeMu.Unlock()
		_ = c.sendLocked(ws.OpPong, *c.ping.Swap(nil)) // the next read or write fails too
	}()
}

func (c *Conn) send(kind ws.OpCode, payload []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.sendLocked(kind, payload)
}

func (c *Conn) sendLocked(kind ws.OpCode, payload []byte) error {
	if c.writeErr != nil {
		return c.writeErr
	}
	err := c.writeFrame(kind, payload)
	c.writeErr = err
	if kind == ws.OpClose {
		c.writeErr = net.ErrClosed
	}
	return err
}

func (c *Conn) writeFrame(kind ws.OpCode, payload []byte) error {
	header := ws.Header{Fin: true, OpCode: kind, Length: int64(len(payload)), Masked: c.side.ClientSide()}
	if header.Masked {
		header.Mask = newMask()
	} else if len(payload) > maxCopiedBytes {
		if err := ws.WriteHeaderBuffer(c.stream, header, c.writeSpace[:]); err != nil {
			return err
		}
		_, err := c.stream.Write(payload)
		return err
	}
	frame := frameBuffers.Get().(*bytes.Buffer)
	defer frameBuffers.Put(frame)
	frame.Reset()
	_ = ws.WriteHeaderBuffer(frame, header, c.writeSpace[:]) // a buffer takes all
	frame.Write(payload)
	if header.Masked {
		ws.Cipher(frame.Bytes()[frame.Len()-len(payload):], header.Mask, 0)
	}
	_, err := c.stream.Write(frame.Bytes())
	return err
}

// newMask cannot be foreseen, as RFC 6455 asks. The library's own can.
func newMask() (mask [4]byte) {
	_, _ = rand.Read(mask[:]) // it never fails
	return mask
}
