package auth

import (
	"bytes"
	"log/slog"
	"slices"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/urlpath"
)

// Positions in IdentityHeaders and IdentityValues.
const (
	userHeader = iota
	emailHeader
	groupsHeader
)

// IdentityHeaders tell an app who is signed in. Both doors send those that are
// listed here, and keep a client's copies from the app.
var IdentityHeaders = [...]string{
	userHeader:   "X-Forwarded-User",
	emailHeader:  "X-Forwarded-Email",
	groupsHeader: "X-Forwarded-Groups",
}

// IdentityValues are the values of IdentityHeaders, fit for the wire. Any may be empty.
type IdentityValues [len(IdentityHeaders)]string

// maxGroupsBytes keeps the header within what common servers accept.
const maxGroupsBytes = 4 << 10

// Identity returns what the app is told of an allowed request.
func (a *Decider) Identity(r *request.Request, d *Decision) IdentityValues {
	if d.Session == nil {
		return IdentityValues{}
	}
	return IdentityValues{
		userHeader:   headerText(d.Session.User, false),
		emailHeader:  headerText(d.Session.VerifiedEmail(), false),
		groupsHeader: a.groups(r, d),
	}
}

func (a *Decider) groups(r *request.Request, d *Decision) string {
	policy := d.Route.Policy
	if len(policy.ForwardGroups) > 0 {
		return joinGroups(d.Session.Groups, func(group string) bool { return slices.Contains(policy.ForwardGroups, group) })
	}
	all := joinGroups(d.Session.Groups, func(string) bool { return true })
	if len(all) <= maxGroupsBytes {
		return all
	}
	a.groupsTrimmed.Do(func() {
		r.Log(a.Log, slog.LevelWarn,
			"the groups pass 4 KiB, so only those that the route's rules name are sent; choose them with gateway/forward-groups",
			slog.String("route", d.Route.ID.String()), slog.String("user", d.Session.User), slog.Int("bytes", len(all)))
	})
	return joinGroups(d.Session.Groups, func(group string) bool { return slices.Contains(policy.Allow.Groups, group) })
}

func joinGroups(groups []string, wanted func(string) bool) string {
	var buffer [256]byte
	joined := buffer[:0]
	for _, group := range groups {
		if wanted(group) {
			joined = append(joined, ',')
			joined = append(joined, headerText(group, true)...)
		}
	}
	return string(bytes.TrimPrefix(joined, []byte(",")))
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
