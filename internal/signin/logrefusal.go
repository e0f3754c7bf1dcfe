package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin/refused"
)

// The reasons of refusals that are no decision's.
const (
	ByRoute      = "route_refused" // by a limit, or by an answer that the route gives itself
	ForgedHeader = "forged_header"
	AccessEnded  = "access_ended" // while the request was under way
	NotInATab    = "not_in_a_tab"
)

// Anyone can cause some refusals, at any rate. Past these bounds they are logged only at the debug level.
const (
	refusalLinesPerSecond = 10
	refusalLinesAtOnce    = 200
)

// logQuotas are apart, so that a scanner's 401s and 404s leave room for the refusals by a rule.
type logQuotas struct{ strays, ruled *rate.Limiter }

func newLogQuotas() logQuotas {
	return logQuotas{
		strays: rate.NewLimiter(refusalLinesPerSecond, refusalLinesAtOnce),
		ruled:  rate.NewLimiter(refusalLinesPerSecond, refusalLinesAtOnce),
	}
}

// LogRefusal writes the line for a decision that does not allow, and remembers it for the console.
func (f *refusals) LogRefusal(r *request.Request, d *auth.Decision) {
	f.logRefusal(r, d, d.Reason.String())
}

// LogRefusalAs is LogRefusal for a request that something else refuses. The decision gives its caller and route.
func (f *refusals) LogRefusalAs(r *request.Request, d *auth.Decision, reason, cause string) {
	f.logRefusal(r, &auth.Decision{Reason: auth.Admitted, Route: d.Route, Session: d.Session}, reason,
		slog.String("cause", cause))
}

func (f *refusals) logRefusal(r *request.Request, d *auth.Decision, reason string, more ...slog.Attr) {
	if d.Reason == auth.ClientLeft {
		return
	}
	level := f.levelOf(d, reason)
	if f.Refused == nil && !f.Log.Enabled(context.Background(), level) {
		return
	}
	entry := refused.Refusal{Reason: reason, Caller: d.CallerName()}
	attrs := []slog.Attr{slog.String("reason", reason)}
	if d.Route != nil {
		entry.Route = d.Route.ID.String()
		attrs = append(attrs, slog.String("route", entry.Route))
	}
	if d.Machine() != "" {
		attrs = append(attrs, slog.String("machine", entry.Caller))
	} else if entry.Caller != "" {
		attrs = append(attrs, slog.String("user", entry.Caller))
	}
	details := slices.Concat(more, f.detailsOf(d))
	if f.Refused != nil {
		entry.Detail = summarize(details)
		f.remember(r, entry, d.IsOfMember())
	}
	r.Log(f.Log, level, "request refused", append(append(attrs, details...), slog.String("client", r.ClientText()))...)
}

func (f *refusals) levelOf(d *auth.Decision, reason string) slog.Level {
	quota := f.quotas.ruled
	switch {
	case d.Reason == auth.Unavailable && !errors.Is(d.Cause, context.Canceled):
		return slog.LevelWarn
	case reason == ByRoute: // a rate limit gives these as fast as they are asked for
		quota = f.quotas.strays
	case d.Session != nil, d.Reason == auth.BadToken, d.Reason == auth.Revoked, d.Reason == auth.Idle:
		return slog.LevelInfo
	case d.Reason == auth.SignedOut, d.Route == nil:
		quota = f.quotas.strays
	}
	if quota.Allow() {
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

// remember adds what the request says. It leaves out the query, where codes and tokens travel.
func (f *common) remember(r *request.Request, entry refused.Refusal, isOfMember bool) {
	if f.Refused == nil {
		return
	}
	class := refused.Anonymous
	if isOfMember {
		class = refused.Member
	} else if entry.Caller != "" {
		class = refused.Outsider
	}
	entry.At, entry.RequestID, entry.Client = time.Now(), r.ID, r.ClientText()
	entry.Request = cmp.Or(r.Method, "TCP") + " " + r.Hostname + r.Path
	f.Refused.Add(class, entry)
}

// summarize leaves out what says nothing, and cuts each value so that a long one hides no other.
func summarize(attrs []slog.Attr) string {
	var parts []string
	for _, attr := range attrs {
		if value := attr.Value.String(); value != "" && value != "[]" && (value != "false" || attr.Key == "email_verified") {
			parts = append(parts, fmt.Sprintf("%s: %.250s", strings.ReplaceAll(attr.Key, "_", " "), value))
		}
	}
	return strings.Join(parts, "; ")
}

func (f *refusals) detailsOf(d *auth.Decision) (attrs []slog.Attr) {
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
	return attrs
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
