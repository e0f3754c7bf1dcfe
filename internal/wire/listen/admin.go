package listen

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
)

// NewAdminServer returns one of net/http's servers with the gateway's limits, for a port that takes no traffic.
func NewAdminServer(ctx context.Context, handler http.Handler, log *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:                      handler,
		Protocols:                    new(http.Protocols),
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadTimeout:                  headerTimeout,
		IdleTimeout:                  idleTimeout,
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize: 16 << 10, // a connection keeps a buffer as large as its largest frame
			WriteByteTimeout: http2Stall,
			SendPingTimeout:  http2Stall,
		},
		ErrorLog:    slog.NewLogLogger(clientNoise{log.Handler()}, slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

// clientNoise lowers net/http's complaints about clients, which anyone can
// cause at any rate, to debug level. A panic stays an error.
type clientNoise struct{ slog.Handler }

func (h clientNoise) Handle(ctx context.Context, record slog.Record) error {
	ours := strings.Contains(record.Message, ": panic serving") || strings.HasPrefix(record.Message, "http: Accept error")
	if !ours {
		record.Level = slog.LevelDebug
	}
	if !h.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
