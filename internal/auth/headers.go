package auth

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// maxGroupsBytes keeps the header within what common servers accept.
const maxGroupsBytes = 4 << 10

// usualHeaders go to every app.
var usualHeaders = []routes.IdentityHeader{
	{Name: header.User, Holds: routes.FactUser},
	{Name: header.Email, Holds: routes.FactEmail},
	{Name: header.Groups, Holds: routes.FactGroups},
	{Name: header.Machine, Holds: routes.FactMachine},
	{Name: header.Client, Holds: routes.FactClient},
}

// TellApp calls add for each identity header of an allowed request. A value is fit for the wire, and may be empty.
func (a *Decider) TellApp(r *request.Request, d *Decision, add func(name, value string)) {
	for _, headers := range [...][]routes.IdentityHeader{usualHeaders, d.Route.Policy.Headers} {
		for i := range headers {
			h := &headers[i]
			value := a.valueOf(h.Holds, r, d)
			if value != "" && h.Name == "Authorization" && h.Holds.IsProof() {
				value = "Bearer " + value
			}
			add(h.Name, value)
		}
	}
}

func (a *Decider) valueOf(fact routes.Fact, r *request.Request, d *Decision) string {
	if d.Session == nil {
		return ""
	}
	switch fact {
	case routes.FactUser:
		return headerText(d.Session.User, false)
	case routes.FactMachine:
		return headerText(d.Session.Machine, false)
	case routes.FactClient:
		return headerText(d.Client(), false)
	case routes.FactSubject:
		return headerText(d.Session.Subject, false)
	case routes.FactEmail:
		return headerText(d.Session.VerifiedEmail(), false)
	case routes.FactGroups:
		return joinList(a.groups(r, d))
	}
	if name := fact.Claim(); name != "" {
		return joinList(d.Session.Claims[name])
	}
	return d.proofs.get(fact)
}

// groups returns those that the app is told of.
func (a *Decider) groups(r *request.Request, d *Decision) []string {
	all, policy := d.Session.Groups, d.Route.Policy
	among := func(wanted []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(group string) bool { return !slices.Contains(wanted, group) })
	}
	if len(policy.ForwardGroups) > 0 {
		return among(policy.ForwardGroups)
	}
	size := len(all) - 1
	for _, group := range all {
		size += len(headerText(group, true))
	}
	if size <= maxGroupsBytes {
		return all
	}
	a.groupsTrimmed.Do(func() {
		r.Log(a.Log, slog.LevelWarn,
			"the groups pass 4 KiB, so only those that the route's rules name are sent; choose them with gateway/forward-groups",
			slog.String("route", d.Route.ID.String()), slog.String("user", d.Session.User), slog.Int("bytes", size))
	})
	return among(slices.Concat(policy.Allow.Groups, policy.Allow.ReadOnlyGroups))
}

func joinList(items []string) string {
	var buffer [16]string
	escaped := buffer[:0]
	for _, item := range items {
		escaped = append(escaped, headerText(item, true))
	}
	return strings.Join(escaped, ",")
}

// headerText escapes what would end a header or an item, and the outer spaces
// that a reader would trim, by which "admin " would pass for "admin".
func headerText(s string, listItem bool) string {
	return urlpath.PercentEncode(s, func(i int) bool {
		switch c := s[i]; c {
		case '%', 0x7f:
			return true
		case ',':
			return listItem
		case ' ':
			return i == 0 || i == len(s)-1
		default:
			return c < ' '
		}
	})
}
