package kit

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A Flood is clients that take what they can and give nothing back. Its connections stay open until
// the test ends. The server may refuse or close them, so no failure is an error.
type Flood struct {
	T       testing.TB
	Address string
	Host    string
	TLS     bool
}

func (f Flood) dial(protocol string) net.Conn {
	conn, err := net.DialTimeout("tcp", f.Address, Patience)
	if err != nil {
		conn, _ = net.Pipe()
		_ = conn.Close()
		return conn
	}
	f.T.Cleanup(func() { _ = conn.Close() })
	if !f.TLS {
		return conn
	}
	return tls.Client(conn, &tls.Config{RootCAs: CA().Pool, ServerName: f.Host, NextProtos: []string{protocol}})
}

// Streams opens HTTP/2 connections with a window of zero, and 250 requests on each.
// Each request has a cookie of so many thousand bytes, which takes a byte a thousand to send.
func (f Flood) Streams(connections int, method, path string, cookieKB int) {
	for range connections {
		var frames, block bytes.Buffer
		frames.WriteString(http2.ClientPreface)
		framer, encoder := http2.NewFramer(&frames, nil), hpack.NewEncoder(&block)
		Check(framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
		fields := [][2]string{{":method", method}, {":scheme", "http"}, {":authority", f.Host}, {":path", path}}
		for range cookieKB {
			fields = append(fields, [2]string{"cookie", "a=" + strings.Repeat("x", 996)})
		}
		for stream := range uint32(250) {
			block.Reset()
			for _, field := range fields {
				Check(encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
			}
			Check(framer.WriteHeaders(http2.HeadersFrameParam{
				StreamID:      2*stream + 1,
				BlockFragment: block.Bytes(),
				EndStream:     true,
				EndHeaders:    true,
			}))
		}
		conn := f.dial("h2")
		_, _ = frames.WriteTo(conn)
		go func() { _, _ = io.Copy(io.Discard, conn) }()
	}
}

// UnfinishedHeaders begins requests with so many tiny header lines, and ends none.
func (f Flood) UnfinishedHeaders(connections, lines int) {
	var head strings.Builder
	fmt.Fprintf(&head, "GET / HTTP/1.1\r\nHost: %s\r\n", f.Host)
	for i := range lines {
		fmt.Fprintf(&head, "%x:\r\n", i)
	}
	for range connections {
		_, _ = io.WriteString(f.dial("http/1.1"), head.String())
	}
}

// Idle opens connections that each send one request, and then nothing.
func (f Flood) Idle(connections int, path string) {
	for range connections {
		_, _ = fmt.Fprintf(f.dial("http/1.1"), "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, f.Host)
	}
}
