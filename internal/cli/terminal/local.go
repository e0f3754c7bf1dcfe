package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// This file has the near end of a tunnel.

// A localStream leads to the program that uses a tunnel.
type localStream interface {
	io.ReadWriter
	CloseWrite() error
}

// A localConn is a TCP or Unix connection.
type localConn interface {
	localStream
	io.Closer
}

// reset closes a connection so that, over TCP, the program cannot take a part for the whole.
func reset(conn localConn) {
	if tcp, is := conn.(*net.TCPConn); is {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	_ = conn.Close()
}

type standardStreams struct {
	io.Reader
	io.Writer
}

// CloseWrite also serves a caller that has given one socket as both streams, which a close would not end.
func (s standardStreams) CloseWrite() error {
	file, isFile := s.Writer.(*os.File)
	if !isFile {
		return nil
	}
	_ = syscall.Shutdown(int(file.Fd()), syscall.SHUT_WR) //nolint:gosec // a descriptor fits; most are no sockets
	return file.Close()
}

// A localAddress is a value of --listen.
type localAddress struct{ network, address string }

func parseLocalAddress(text string) (localAddress, error) {
	text = cmp.Or(strings.TrimSpace(text), "0")
	if path, isUnix := strings.CutPrefix(text, "unix:"); isUnix {
		if path == "" || path[0] == '@' { // an abstract socket is open to every user
			return localAddress{}, fmt.Errorf("--listen is %q: name a file, such as unix:/tmp/db.sock", text)
		}
		return localAddress{"unix", path}, nil
	}
	host, port := "", text
	if h, p, err := net.SplitHostPort(text); err == nil {
		host, port = h, p
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return localAddress{}, fmt.Errorf("--listen is %.200q: write a port such as 5432, HOST:PORT, or unix:PATH", text)
	}
	return localAddress{"tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)}, nil
}

func (a localAddress) listen(ctx context.Context) (net.Listener, error) {
	if a.network == "unix" {
		removeIfStale(ctx, a.address)
		// The file must be private from its first moment. Nothing else in the process makes one meanwhile.
		defer syscall.Umask(syscall.Umask(0o177))
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, a.network, a.address)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen another address", err)
	}
	return listener, nil
}

// removeIfStale removes a socket that a killed command has left behind, and no other file.
func removeIfStale(ctx context.Context, path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if this fails, so does listening
	}
}
