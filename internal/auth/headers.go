package auth

import (
	"bytes"
	"log/slog"
	"slices"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/urlpath"
)

// The headers that tell an app who is signed in.
const (
	UserHeader   = "X-Forwarded-User"
	EmailHeader  = "X-Forwarded-Email"
	GroupsHeader = "X-Forwarded-Groups"
)

// maxGroupsBytes keeps the header within what common servers accept.
const maxGroupsBytes = 4 << 10

// IdentityHeaders are the values of the identity headers, fit for the wire.
type IdentityHeaders struct{ User, Email, Groups string }

// Headers returns what the app is told of an allowed request.
func (g *Gate) Headers(r *request.Request, d *Decision) IdentityHeaders {
	if d.Session == nil {
		return IdentityHeaders{}
	}
	policy := &d.Route.Policy
	groups := joinGroups(d.Session.Groups, func(group string) bool {
		return len(policy.ForwardGroups) == 0 || slices.Contains(policy.ForwardGroups, group)
	})
	if len(groups) > maxGroupsBytes && len(policy.ForwardGroups) == 0 {
		size := len(groups)
		g.groupsTrimmed.Do(func() {
			g.log(r, slog.LevelWarn, "the groups pass 4 KiB, so only those that the route's rules name are sent; choose them with gateway/forward-groups",
				slog.String("route", d.Route.ID()), slog.String("user", d.Session.User), slog.Int("bytes", size))
		})
		groups = joinGroups(d.Session.Groups, func(group string) bool { return slices.Contains(policy.Allow.Groups, group) })
	}
	return IdentityHeaders{headerText(d.Session.User, false), headerText(d.Session.VerifiedEmail(), false), groups}
}

func joinGroups(groups []string, wanted func(string) bool) string {
	var room [256]byte
	joined := room[:0]
	for _, group := range groups {
		if wanted(group) {
			joined = append(append(joined, ','), headerText(group, true)...)
		}
	}
	return string(joined[min(1, len(joined)):])
}

// headerText escapes what would end a header or an item, and the outer spaces
// that a reader would trim, by which "admin " would pass for "admin".
func headerText(s string, listItem bool) string {
	return urlpath.PercentEncode(s, func(i int) bool {
		c := s[i]
		return c < ' ' || c == 0x7f || c == '%' || c == ',' && listItem || c == ' ' && (i == 0 || i == len(s)-1)
	})
}

// AppendFolded appends a header's name with no punctuation and in lower case.
// Servers that turn headers into variables cannot tell X_Forwarded_User from
// X-Forwarded-User, so names are compared in this form.
func AppendFolded(folded []byte, name string) []byte {
	for i := range len(name) {
		if c := name[i] | 0x20; 'a' <= c && c <= 'z' {
			folded = append(folded, c)
		} else if '0' <= name[i] && name[i] <= '9' {
			folded = append(folded, name[i])
		}
	}
	return folded
}

// IsIdentityAlias reports whether a name is another spelling of an identity header's.
func IsIdentityAlias(name string) bool {
	if len(name) < len("xforwardeduser") || 'A' <= name[0] && name[0] < 'X' || name == UserHeader || name == EmailHeader || name == GroupsHeader {
		return false
	}
	var room [32]byte
	switch string(AppendFolded(room[:0], name)) {
	case "xforwardeduser", "xforwardedemail", "xforwardedgroups":
		return true
	}
	return false
}

// Other sign-in proxies name someone in a header whose folded name is a family and then a field.
var (
	identityFamilies = [...]string{
		"remote", "webauth", "authentik", "vouch", "pomeriumclaim", "authenticated", "googauthenticateduser",
		"amznoidc", "msclientprincipal", "cfaccessauthenticateduser", "oidcclaim", "tailscaleuser", "kubeflow", "proxy",
	}
	identityFields = [...]string{
		"user", "username", "userid", "uid", "id", "identity", "sub", "login", "name", "preferredusername", "email",
		"group", "groups", "role", "roles", "entitlements",
	}
)

// NamesSomeone reports whether a folded name is that of a header in which other
// sign-in proxies say who is there. An app that was set up for one would believe it.
func NamesSomeone(folded []byte) bool {
	name := bytes.TrimPrefix(folded, []byte("x"))
	if bytes.HasPrefix(name, []byte("remoteextra")) { // the Kubernetes API server's, with any ending
		return true
	}
	for _, family := range identityFamilies {
		if len(name) > len(family) && string(name[:len(family)]) == family {
			field := name[len(family):]
			return slices.ContainsFunc(identityFields[:], func(known string) bool { return known == string(field) })
		}
	}
	return string(name) == "gapauth" || string(name) == "msclientprincipal"
}
