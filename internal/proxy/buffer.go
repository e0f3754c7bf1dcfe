package proxy

import (
	"context"
	"io"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/wire/spool"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file has the bodies that are read before they are sent. A small one then shares a write with
// its head. One with no length gets one, since many servers, such as Python's, take a chunked one for empty.

// maxWholeBytes surely fit in a socket's buffer, so that the write cannot block while an early answer waits.
const maxWholeBytes = 8 << 10

// send passes on a request that has been allowed.
func (x *exchange) send() (*upstream.Response, error) {
	isAtHand := x.hasSmallBodyAtHand()
	if !isAtHand && !x.needsLength() {
		return x.out.Send(x.ctx)
	}
	x.body.isBuffered = true
	defer x.releaseUpload()
	var err error
	if isAtHand {
		err = x.readWhole()
	} else {
		err = x.bufferBody()
	}
	if err != nil {
		return nil, err
	}
	return x.out.Send(x.ctx)
}

func (x *exchange) hasSmallBodyAtHand() bool {
	length := x.in.Request.ContentLength
	return 0 < length && length <= maxWholeBytes && !x.out.ExpectContinue &&
		x.client.HasWholeBody() && !x.out.Pool.Multiplexes(&x.out.Request)
}

func (x *exchange) readWhole() error {
	whole := make([]byte, x.in.Request.ContentLength)
	_, err := io.ReadFull(x.body, whole)
	x.out.Whole = whole
	return err
}

// needsLength is false for what may be a stream in both directions. That would wait for the answer, and so never end.
func (x *exchange) needsLength() bool {
	if x.in.Request.ContentLength >= 0 || !x.selected.Route.Action.Parts().Request.AddsLength {
		return false
	}
	isStream := x.out.GRPC || x.out.Upgrade != "" || hasPrefixFold(x.request.Get("Content-Type"), "application/connect+")
	return !isStream && !x.out.Pool.Multiplexes(&x.out.Request)
}

// bufferBody reads the client's body to its end, under the exchange's limits, and has the backend get the copy.
func (x *exchange) bufferBody() error {
	buffer := x.handler.Spool.NewBody(x.selected.Route.ID.Source.Namespace)
	context.AfterFunc(x.ctx, buffer.Close)
	// On a goroutine of its own, since only the end of the exchange interrupts a read.
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(buffer, x.body)
		copied <- err
	}()
	select {
	case err := <-copied:
		if err != nil {
			buffer.Close()
			return err
		}
	case <-x.ctx.Done():
		return x.ctx.Err()
	}
	x.out.Body, x.out.Length = bufferedBody{buffer, &x.watchdog}, buffer.Size()
	x.out.Trailer, x.out.ExpectContinue = nil, false
	return nil
}

func (x *exchange) tooLargeToBuffer() pages.Page {
	page := pages.TooLarge(x.handler.Spool.MaxBody())
	page.Detail = "That is half of --upload-buffer, which holds for an upload with no Content-Length."
	return page
}

// A bufferedBody counts each piece that the backend takes as a sign of life.
type bufferedBody struct {
	body     *spool.Body
	watchdog *watchdog
}

func (b bufferedBody) Read(p []byte) (int, error) {
	b.watchdog.touch()
	return b.body.Read(p)
}
