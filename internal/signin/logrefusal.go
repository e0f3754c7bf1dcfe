package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// LogRefusal writes the line for a decision that does not allow.
func (f *refusals) LogRefusal(r *request.Request, d *auth.Decision) {
	level, attrs := slog.LevelInfo, []slog.Attr{slog.String("reason", d.Reason.String())}
	switch {
	case d.Reason == auth.Unavailable && !errors.Is(d.Cause, context.Canceled):
		level = slog.LevelWarn
	case d.Reason == auth.BadToken, d.Reason == auth.Revoked, d.Reason == auth.Idle:
	case d.Reason == auth.NoRoute, d.Reason == auth.NoRouteYet, d.Session == nil:
		level = slog.LevelDebug // anyone can cause these, at any rate
	}
	if !f.Log.Enabled(context.Background(), level) {
		return
	}
	if d.Route != nil {
		attrs = append(attrs, slog.String("route", d.Route.ID.String()))
	}
	if d.Machine() != "" {
		attrs = append(attrs, slog.String("machine", d.Machine()))
	} else if d.Session != nil {
		attrs = append(attrs, slog.String("user", d.Session.User))
	}
	if d.Floor != nil {
		attrs = append(attrs, slog.String("floor", d.Floor.ID.Source.String()))
	}
	if d.Unmet != nil {
		attrs = append(attrs, slog.String("rule", fmt.Sprintf("%.2000s", d.Unmet)))
	}
	if d.Refusal != nil {
		attrs = append(attrs, slog.String("guard", d.Refusal.Page.Title))
	}
	if d.Cause != nil {
		attrs = append(attrs, slog.String("error", fmt.Sprintf("%.500s", d.Cause)))
	}
	switch d.Reason {
	case auth.NotAMember:
		attrs = append(attrs, mismatch(f.Decider.MembersFor(&d.Session.Identity), &d.Session.Identity)...)
	case auth.NotAdmitted, auth.ReadOnly:
		attrs = append(attrs, mismatch(&d.Rules().Policy.Allow, &d.Session.Identity)...)
	case auth.GrantEnded:
		attrs = append(attrs, slog.String("ended", d.Rules().Policy.Allow.GrantedUntil(d.User()).Format(time.RFC3339)))
	case auth.StepUp:
		attrs = append(attrs, slog.String("rule", d.StepUp.String()))
	default:
	}
	r.Log(f.Log, level, "request refused", attrs...)
}

func mismatch(rules *routes.Allow, id *session.Identity) []slog.Attr {
	list := func(key string, items []string) slog.Attr {
		return slog.String(key, fmt.Sprintf("%.2000s", fmt.Sprint(items)))
	}
	if id.Machine != "" {
		return []slog.Attr{list("wanted_machines", rules.Machines)}
	}
	return []slog.Attr{
		list("wanted_groups", rules.Groups), list("received_groups", id.Groups),
		list("wanted_users", rules.Users), list("wanted_email_domains", rules.EmailDomains),
		slog.String("email", id.Email), slog.Bool("email_verified", id.EmailVerified),
		slog.Bool("groups_withheld", id.GroupsWithheld),
		list("wanted_providers", rules.Providers), slog.String("provider", id.ProviderName()),
	}
}
