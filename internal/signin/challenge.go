package signin

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

// This file tells a client with no usable token how to get one. The challenge
// does not depend on the table, so it does not show which routes exist.

// maxResourceBytes keeps a challenge within what a front proxy takes.
const maxResourceBytes = 1024

const basicChallenge = `Basic realm="gateway"`

func (f *refusals) challenge(header http.Header, r *request.Request, d *auth.Decision) {
	if d.Reason == auth.StepUp { // another password would not help
		header.Add("WWW-Authenticate", stepUpChallenge(d.StepUp))
		return
	}
	if r.WantsBasic() {
		// Alone, since Docker prefers Bearer, and then fails for want of a token server.
		header.Add("WWW-Authenticate", basicChallenge)
		return
	}
	var parameters []string
	if d.Reason == auth.BadToken || d.Reason == auth.Revoked {
		parameters = append(parameters, `error="invalid_token"`, fmt.Sprintf(`error_description="%.300s"`, quotable(d.Cause)))
	}
	if len(r.Path) <= maxResourceBytes {
		path := urlpath.PercentEncode(r.Path, func(i int) bool { return !isQuotable(rune(r.Path[i])) })
		parameters = append(parameters, `resource_metadata="`+f.hosts.at(originAsked(r), resourcePath)+path+`"`)
	}
	header.Add("WWW-Authenticate", strings.TrimSpace("Bearer "+strings.Join(parameters, ", ")))
	if !mayShowPasswordBox(r) { // second, since MCP clients read only the first
		header.Add("WWW-Authenticate", basicChallenge)
	}
}

// mayShowPasswordBox reports whether there is any sign of a browser, which would ask its user for a password.
func mayShowPasswordBox(r *request.Request) bool {
	return r.IsFromBrowser() || r.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(r.Get("Accept"), "text/html")
}

// isQuotable reports whether RFC 6750 allows a character in a parameter.
func isQuotable(c rune) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }

func quotable(err error) string {
	return strings.Map(func(c rune) rune {
		if !isQuotable(c) {
			return '\''
		}
		return c
	}, err.Error())
}
