package audit

import (
	"context"
	"log/slog"
)

// Split returns a handler that gives the lines of the audit trail to one handler, and all others to another.
func Split(trail, others slog.Handler) slog.Handler { return split{others, trail} }

type split struct {
	slog.Handler
	trail slog.Handler
}

func (s split) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == key {
			return s.trail.Handle(ctx, record)
		}
	}
	return s.Handler.Handle(ctx, record)
}

func (s split) WithAttrs(attrs []slog.Attr) slog.Handler {
	return Split(s.trail.WithAttrs(attrs), s.Handler.WithAttrs(attrs))
}

func (s split) WithGroup(name string) slog.Handler {
	return Split(s.trail.WithGroup(name), s.Handler.WithGroup(name))
}
