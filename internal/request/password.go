package request

import (
	"net/http"
	"regexp"
	"strings"
)

// This file tells the clients that take a token only as a password. It goes by the
// request alone, and never by its route, so that a challenge does not show which routes exist.

// registryPath matches the endpoints of the OCI distribution API, and not all else that is below a /v2.
var registryPath = regexp.MustCompile(
	`^/v2(/|/_catalog|/.+/(tags/list|blobs/uploads/[^/]*|manifests/[^/]+|(blobs|referrers)/[^/]+:[^/]+))$`)

// WantsBasic reports whether the request is of git, WebDAV or a container
// registry, whose clients send credentials only after a Basic challenge.
func (r *Request) WantsBasic() bool {
	if r.isWebDAV() {
		return true
	}
	return !r.IsFromBrowser() && (r.isGit() || strings.HasPrefix(r.Path, "/v2/") && registryPath.MatchString(r.Path))
}

// isWebDAV ignores User-Agent, in which several clients call themselves Mozilla.
// A page's script sends Origin with each of these methods.
func (r *Request) isWebDAV() bool {
	switch r.Method {
	case http.MethodOptions, "PROPFIND", "PROPPATCH", "MKCOL", "MKCALENDAR", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT":
		return r.Get("Origin") == ""
	}
	return false
}

// isGit knows the common clients by name, and any other by the request with which it begins.
func (r *Request) isGit() bool {
	switch product, _, _ := strings.Cut(r.Get("User-Agent"), "/"); product {
	case "git", "git-lfs", "JGit", "go-git":
		return true
	}
	return strings.HasSuffix(r.Path, "/info/refs") && strings.HasPrefix(r.Query, "?service=git-")
}
