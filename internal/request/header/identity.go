package header

import (
	"bytes"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// The headers that tell every app who is there. The proxy and forward-auth
// both send them, and keep a client's copies from the app.
const (
	User    = "X-Forwarded-User"
	Email   = "X-Forwarded-Email"
	Groups  = "X-Forwarded-Groups"
	Machine = "X-Forwarded-Machine"
	Client  = "X-Forwarded-Client-Id" // of an agent that acts for the user
)

var foldedIdentity = [...]string{Fold(User), Fold(Email), Fold(Groups), Fold(Machine), Fold(Client)}

// IsIdentity reports whether a folded name is that of one of the headers above.
func IsIdentity(folded []byte) bool {
	return slices.ContainsFunc(foldedIdentity[:], func(name string) bool { return name == string(folded) })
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

// ParseForeignIdentity checks the name of a header in which another sign-in proxy names someone,
// and makes it canonical.
func ParseForeignIdentity(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) || !NamesSomeone(AppendFolded(nil, name)) {
		return "", errors.New("write a header in which another sign-in proxy names a user, such as Remote-User")
	}
	return http.CanonicalHeaderKey(name), nil
}

// NamesSomeone reports whether a folded name is that of a header in which other
// sign-in proxies say who is there. An app that was set up for one would believe it.
func NamesSomeone(folded []byte) bool {
	name := bytes.TrimPrefix(folded, []byte("x"))
	if bytes.HasPrefix(name, []byte("remoteextra")) { // the Kubernetes API server's, with any ending
		return true
	}
	for _, family := range identityFamilies {
		// The first byte rules out nearly every header, with no call to compare the rest.
		if len(name) > len(family) && name[0] == family[0] && string(name[:len(family)]) == family {
			field := name[len(family):]
			return slices.ContainsFunc(identityFields[:], func(known string) bool { return known == string(field) })
		}
	}
	return string(name) == "gapauth" || string(name) == "msclientprincipal"
}
