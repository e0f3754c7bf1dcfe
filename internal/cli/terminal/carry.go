package terminal

import (
	"errors"
	"fmt"
	"io"

	"github.com/gateway/gateway/internal/wire/tunnel"
)

// copyBytes is the largest message, and as much as the gateway relays at a time.
const copyBytes = 128 << 10

// A localError is a failure of the program at this end of a tunnel.
type localError struct{ error }

// A closedError is a Closure in words that are safe to print.
type closedError struct{ *tunnel.Closure }

func (e closedError) Error() string { return "the tunnel was closed: " + printable(e.Closure.Error()) }
func (e closedError) Unwrap() error { return e.Closure }

// carry returns nil once both directions have ended in order. It does not wait for a read of the local side.
func carry(conn *tunnel.Conn, local localStream) error {
	defer conn.Close() //nolint:errcheck // it has nothing more to say
	leaving := tunnel.Closure{Code: tunnel.GoingAway}
	failed := make(chan error, 1)
	go func() {
		_, err := io.CopyBuffer(conn, marking{local}, make([]byte, copyBytes))
		if _, isLocal := errors.AsType[localError](err); isLocal {
			failed <- err
			conn.End(leaving)
		} else if err == nil {
			_ = conn.CloseWrite() // if the tunnel has failed, reading it says why
		}
	}()
	_, err := io.CopyBuffer(marking{local}, conn, make([]byte, copyBytes))
	if err == nil {
		_ = local.CloseWrite() // the program may have left already
		err = conn.Wait()
	}
	answer := leaving
	if err == nil {
		answer.Code = tunnel.Finished
	}
	conn.End(answer) // in case the gateway's close frame came first
	select {
	case err = <-failed:
	default:
	}
	return describeEnd(err)
}

func describeEnd(err error) error {
	if closure, is := errors.AsType[*tunnel.Closure](err); is {
		return closedError{closure}
	}
	if _, isLocal := errors.AsType[localError](err); isLocal || err == nil {
		return err
	}
	return fmt.Errorf("the tunnel broke off: %w; connect again", err)
}

// marking makes each failure of a stream a localError.
type marking struct{ stream io.ReadWriter }

func (m marking) Read(p []byte) (int, error)  { return mark(m.stream.Read(p)) }
func (m marking) Write(p []byte) (int, error) { return mark(m.stream.Write(p)) }

func mark(n int, err error) (int, error) {
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, localError{err}
}
