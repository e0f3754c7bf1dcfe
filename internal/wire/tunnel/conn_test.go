package tunnel

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"github.com/gateway/gateway/test/kit"
)

// recorded is a stream that has sent all that it will, and takes any answer.
type recorded struct{ io.Reader }

func (recorded) Write(p []byte) (int, error) { return len(p), nil }
func (recorded) Close() error                { return nil }

func fromClient(frames ...ws.Frame) []byte {
	var all bytes.Buffer
	for _, frame := range frames {
		kit.Check(ws.WriteFrame(&all, ws.MaskFrameWith(frame, [4]byte{1, 2, 3, 4})))
	}
	return all.Bytes()
}

func data(kind ws.OpCode, isLast bool, text string) ws.Frame {
	return ws.NewFrame(kind, isLast, []byte(text))
}

func readAll(sent []byte, pieceBytes int) (text string, err error) {
	conn := Server(recorded{bytes.NewReader(sent)})
	defer conn.Close() //nolint:errcheck // it cannot fail
	var all []byte
	for piece := make([]byte, pieceBytes); err == nil; {
		var n int
		n, err = conn.Read(piece)
		all = append(all, piece[:n]...)
	}
	_ = conn.Wait() // it must return, whatever is left
	return string(all), err
}

var hello, end = data(ws.OpBinary, true, "hello"), data(ws.OpBinary, true, "")

func TestOnlyAnEmptyMessageEndsTheBytesInOrder(t *testing.T) {
	ping := data(ws.OpPing, true, "?")
	for name, tt := range map[string]struct {
		sent []byte
		want string
		err  error
	}{
		"whole": {fromClient(hello, ping, hello, end, hello), "hellohello", io.EOF},
		"in fragments": {fromClient(data(ws.OpBinary, false, ""), data(ws.OpContinuation, false, "hel"), ping,
			data(ws.OpContinuation, true, ""), hello, end), "helhello", io.EOF},
		"cut between frames": {fromClient(hello), "hello", errBroken},
		"cut in a frame":     {fromClient(hello)[:9], "hel", errBroken},
		"text":               {fromClient(data(ws.OpText, true, "hello")), "", errText},
		"unmasked":           {ws.MustCompileFrame(hello), "", ws.ErrProtocolMaskRequired},
		"a huge ping": {[]byte("\x89\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"), "",
			ws.ErrProtocolControlPayloadOverflow},
	} {
		text, err := readAll(tt.sent, 3)
		kit.Equal(t, name, text, tt.want)
		kit.Equal(t, name+": the error", err, tt.err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(fromClient(hello, data(ws.OpPing, true, "?"), end, data(ws.OpClose, true, "\x03\xe8bye")))
	f.Add(fromClient(data(ws.OpBinary, false, string(make([]byte, 200))), data(ws.OpContinuation, true, "x")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		whole, wholeErr := readAll(sent, 1<<10)
		inPieces, piecesErr := readAll(sent, 3)
		kit.Equal(t, "the bytes", inPieces, whole)
		kit.Equal(t, "the error", piecesErr.Error(), wholeErr.Error())
		kit.Between(t, "bytes read", len(whole), 0, len(sent))
	})
}

func TestAnIdleTunnelMovesBytesBothWaysWithinABalancersLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, clientSide := net.Pipe()
		far, serverSide := net.Pipe()
		client, server := Client(near), Server(far)
		balance := func(to, from net.Conn) {
			defer to.Close()
			for piece := make([]byte, 100); from.SetReadDeadline(time.Now().Add(30*time.Second)) == nil; {
				n, err := from.Read(piece)
				if err != nil {
					return
				}
				_, _ = to.Write(piece[:n])
			}
		}
		go balance(clientSide, serverSide)
		go balance(serverSide, clientSide)
		go func() { _ = server.Wait() }()
		time.AfterFunc(time.Hour+time.Second, func() { server.End(Closure{GoingAway, "an hour is over"}) })
		kit.Equal(t, "what ends it", client.Wait().Error(), "an hour is over")
		kit.Check(errors.Join(client.Close(), server.Close()))
	})
}

func TestAPeerThatDoesNotReadCannotHoldATunnelOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, far := net.Pipe()
		server, began := Server(far), time.Now()
		time.AfterFunc(time.Millisecond, func() { _ = server.Wait() })
		server.End(Closure{Code: AccessEnded})
		kit.Equal(t, "the wait", time.Since(began), closeWait)
	})
}

func TestAPingIsNoReasonToStopReadingWhileAWriteIsHeldUp(t *testing.T) {
	near, far := net.Pipe()
	server := Server(far)
	defer server.Close() //nolint:errcheck // a pipe's cannot fail
	go func() { _, _ = server.Write([]byte("no one reads this")) }()
	go func() {
		_, _ = near.Write(fromClient(data(ws.OpPing, true, "1"), data(ws.OpPing, true, "2"), hello, end))
	}()
	kit.Check(far.SetReadDeadline(time.Now().Add(kit.Patience)))
	kit.Equal(t, "the bytes", string(kit.Must(io.ReadAll(server))), "hello")
}

func TestTheProofIsThatOfTheRFC(t *testing.T) {
	answer := http.Header{}
	Accept(answer, http.Header{keyHeader: {"dGhlIHNhbXBsZSBub25jZQ=="}})
	kit.Equal(t, "the proof", answer.Get(acceptHeader), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
}
