package signin

import (
	"log/slog"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session/audit"
)

// AuditTunnel writes a line of the audit trail, given the decision that has opened a tunnel.
func (f *common) AuditTunnel(
	r *request.Request, d *auth.Decision, event audit.Event, message string, more ...slog.Attr,
) {
	attrs := []slog.Attr{slog.String("route", d.Route.ID.String()), slog.String("credential", d.CredentialKind())}
	if d.Client() != "" {
		attrs = append(attrs, slog.String("client_id", d.Client()))
	}
	attrs = append(attrs, more...)
	if d.Machine() == "" {
		f.audit(r, event, message, d.User(), d.Session.ID, attrs...)
		return
	}
	who := []slog.Attr{event.Attr(), slog.String("machine", d.Machine()), slog.String("client", r.ClientText())}
	r.Log(f.Log, slog.LevelInfo, message, append(who, attrs...)...)
}
