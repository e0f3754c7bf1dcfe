package http2

import (
	"errors"
	"io"
	"math"
	"runtime"
	"slices"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wake/clock"
)

// readFrames returns when the connection has failed or stopped.
func (c *conn) readFrames() error {
	if err := c.readPreface(); err != nil {
		return err
	}
	for isFirst := true; ; isFirst = false {
		header, err := c.framer.ReadFrameHeader()
		if err != nil {
			return c.explain(header, err)
		}
		if isFirst && header.Type != h2.FrameSettings {
			return fault(h2.ErrCodeProtocol, "the first frame is %v, and not SETTINGS", header.Type)
		}
		frame, err := c.framer.ReadFrameForHeader(header)
		if _, isOfStream := errors.AsType[h2.StreamError](err); isOfStream && header.Type == h2.FrameWindowUpdate {
			frame = &h2.WindowUpdateFrame{FrameHeader: header} // an increment of 0, which ends only its stream
		} else if err != nil {
			return c.explain(header, err)
		}

		mustYield, err := c.take(frame, isFirst)
		if err != nil {
			return err
		}
		if mustYield {
			runtime.Gosched()
		}
	}
}

func (c *conn) readPreface() error {
	preface := make([]byte, len(h2.ClientPreface))
	if _, err := io.ReadFull(c.reader, preface); err != nil {
		return err
	}
	if string(preface) != h2.ClientPreface {
		return &connError{h2.ErrCodeProtocol, "the preface is not that of HTTP/2"}
	}
	return nil
}

// explain tells a malformed frame from a failure to read.
func (c *conn) explain(header h2.FrameHeader, err error) error {
	if code, isMalformed := errors.AsType[h2.ConnectionError](err); isMalformed {
		return fault(h2.ErrCode(code), "a %v frame is malformed, or out of place", header.Type)
	}
	if ofStream, isMalformed := errors.AsType[h2.StreamError](err); isMalformed {
		return fault(ofStream.Code, "a %v frame is malformed", header.Type) // and HPACK's table has missed it
	}
	if errors.Is(err, h2.ErrFrameTooLarge) {
		return fault(h2.ErrCodeFrameSize, "a %v frame is larger than 16 KiB", header.Type)
	}
	return err
}

// take acts on one frame, and reports whether a handler should run before the next is read.
func (c *conn) take(frame h2.Frame, isFirst bool) (mustYield bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.replies > maxUnsentReplies && c.err == nil {
		c.flushed.Wait()
	}
	if c.err != nil { // though more may have been buffered already
		return false, c.err
	}
	c.heard = clock.Now()
	if isFirst {
		c.readWithin(0)
	}

	switch f := frame.(type) {
	case *h2.HeadersFrame:
		c.beginBlock(f)
		return c.takeFragment(f.HeaderBlockFragment(), f.HeadersEnded())
	case *h2.ContinuationFrame:
		return c.takeFragment(f.HeaderBlockFragment(), f.HeadersEnded())
	case *h2.DataFrame:
		return false, c.takeData(f)
	}
	if err := c.countOverhead(frame.Header().Type); err != nil {
		return false, err
	}
	return false, c.takeControl(frame)
}

func (c *conn) takeControl(frame h2.Frame) error {
	switch f := frame.(type) {
	case *h2.WindowUpdateFrame:
		return c.takeWindowUpdate(f)
	case *h2.SettingsFrame:
		return c.takeSettings(f)
	case *h2.RSTStreamFrame:
		s, err := c.streamOf(f.FrameHeader)
		if s != nil {
			s.close(errReset)
			c.countReset()
		}
		return err
	case *h2.PingFrame:
		c.takePing(f)
	case *h2.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return fault(h2.ErrCodeProtocol, "a %v frame makes a stream depend on itself", f.Type)
		}
	case *h2.GoAwayFrame:
		c.goAway(h2.ErrCodeNo, "")
	case *h2.PushPromiseFrame:
		return fault(h2.ErrCodeProtocol, "a client may not send %v", f.Type)
	}
	return nil
}

// streamOf returns nil for a stream that has been closed, and an error for one that was never opened.
func (c *conn) streamOf(header h2.FrameHeader) (*stream, error) {
	if header.StreamID > c.lastID || header.StreamID%2 == 0 {
		return nil, fault(h2.ErrCodeProtocol, "a %v frame is for a stream that was never opened", header.Type)
	}
	return c.streams[header.StreamID], nil
}

// isAbandoned reports whether frames for a closed stream may have been sent before the client learnt of its end.
func (c *conn) isAbandoned(id uint32) bool {
	return c.phase == closing && id > c.lastServed || slices.Contains(c.abandoned, id)
}

func (c *conn) takePing(f *h2.PingFrame) {
	switch {
	case !f.IsAck():
		_ = c.framer.WritePing(true, f.Data)
		c.replied()
	case f.Data == afterWarning && c.phase == warned:
		c.goAway(h2.ErrCodeNo, "")
	}
}

func (c *conn) takeWindowUpdate(f *h2.WindowUpdateFrame) error {
	defer c.wakeNext()
	if f.StreamID == 0 {
		c.sendWindow += int(f.Increment)
		if c.sendWindow > math.MaxInt32 {
			return fault(h2.ErrCodeFlowControl, "a %v frame makes the window too large", f.Type)
		}
		return nil
	}
	s, err := c.streamOf(f.FrameHeader)
	switch {
	case s == nil:
	case f.Increment == 0:
		s.refuse(h2.ErrCodeProtocol, "a window grows by nothing")
	case s.sendWindow+int(f.Increment) > math.MaxInt32:
		s.refuse(h2.ErrCodeFlowControl, "its window is too large")
	default:
		s.sendWindow += int(f.Increment)
	}
	return err
}

func (c *conn) takeSettings(f *h2.SettingsFrame) error {
	if f.IsAck() {
		c.noteRoundTrip()
		return nil
	}
	if f.NumSettings() > maxSettings {
		return fault(h2.ErrCodeEnhanceYourCalm, "a %v frame has too many", f.Type)
	}
	window := c.streamSendWindow
	for i := range f.NumSettings() {
		setting := f.Setting(i)
		if err := setting.Valid(); err != nil {
			return c.explain(f.FrameHeader, err)
		}
		switch setting.ID {
		case h2.SettingHeaderTableSize:
			c.encoder.SetMaxDynamicTableSize(setting.Val)
		case h2.SettingInitialWindowSize:
			window = int(setting.Val)
		default:
		}
	}
	for _, s := range c.streams {
		s.sendWindow += window - c.streamSendWindow
		if s.sendWindow > math.MaxInt32 {
			return fault(h2.ErrCodeFlowControl, "a %v frame makes a window too large", f.Type)
		}
	}
	c.streamSendWindow = window
	_ = c.framer.WriteSettingsAck()
	c.replied()
	c.wakeNext()
	return nil
}
