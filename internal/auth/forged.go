package auth

import (
	"bytes"
	"slices"
)

// This file recognises the headers by which a client could pass for someone else.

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

// foldedIdentityHeaders are the names of IdentityHeaders, as AppendFolded gives them.
var foldedIdentityHeaders = func() (folded [len(IdentityHeaders)]string) {
	for i, name := range IdentityHeaders {
		folded[i] = string(AppendFolded(nil, name))
	}
	return folded
}()

// IsIdentityHeader reports whether a folded name is that of one of IdentityHeaders.
func IsIdentityHeader(folded []byte) bool {
	return slices.ContainsFunc(foldedIdentityHeaders[:], func(name string) bool { return name == string(folded) })
}

// IsIdentityAlias reports whether a name is another spelling of an identity header's.
func IsIdentityAlias(name string) bool {
	var buffer [48]byte
	return IsIdentityHeader(AppendFolded(buffer[:0], name)) && !slices.Contains(IdentityHeaders[:], name)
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
