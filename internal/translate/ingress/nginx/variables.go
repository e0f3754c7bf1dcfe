package nginx

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

var variable = regexp.MustCompile(`\$(?:([0-9])|(\w+)|\{(\w+)\})?`)

// sources are the variables that need no name.
var sources = map[string]expand.Source{
	"scheme": expand.Scheme, "pass_access_scheme": expand.Scheme,
	"host": expand.Hostname, "server_name": expand.Hostname,
	"http_host": expand.Host, "best_http_host": expand.Host,
	"server_port": expand.Port, "pass_port": expand.Port, "pass_server_port": expand.Port,
	"request_method": expand.Method,
	"request_uri":    expand.Target, "escaped_request_uri": expand.EscapedTarget,
	"uri": expand.Path, "document_uri": expand.Path,
	"args": expand.Query, "query_string": expand.Query, "is_args": expand.QueryMark,
	"remote_addr": expand.Client, "binary_remote_addr": expand.Client, "proxy_add_x_forwarded_for": expand.Client,
	"remote_user": expand.BasicUser,
	"request_id":  expand.RequestID, "req_id": expand.ClientsRequestID,
	"ssl_client_verify": expand.CertificateResult, "ssl_client_escaped_cert": expand.CertificatePEM,
	"ssl_client_s_dn": expand.CertificateSubject, "ssl_client_i_dn": expand.CertificateIssuer,
}

// A scope holds the variables that an Ingress has beside the request's.
type scope map[string]expand.Text

func (r *Reader) newScope() scope {
	return scope{"namespace": expand.Fixed(r.source.Namespace), "ingress_name": expand.Fixed(r.source.Name)}
}

// parse reads a text with variables.
func (s scope) parse(text string) (expand.Text, error) { return s.parseWith(text, requestPart) }

// parseAnswer is parse for where the auth server's answer can be read too.
func (s scope) parseAnswer(text string) (expand.Text, error) {
	return s.parseWith(text, func(name string) (expand.Part, bool) {
		if rest, found := strings.CutPrefix(name, "upstream_http_"); found {
			return expand.Part{Source: expand.AuthHeader, Text: headerName(rest)}, true
		}
		if rest, found := strings.CutPrefix(name, "upstream_cookie_"); found {
			return expand.Part{Source: expand.AuthCookie, Text: rest}, true
		}
		if name == "upstream_status" {
			return expand.Part{Source: expand.AuthStatus}, true
		}
		return requestPart(name)
	})
}

func (s scope) parseWith(text string, partOf func(name string) (expand.Part, bool)) (expand.Text, error) {
	var parsed, filledIn expand.Text
	done := 0
	for _, at := range variable.FindAllStringIndex(text, -1) {
		parsed = append(parsed, expand.Fixed(text[done:at[0]])...)
		done = at[1]
		name := strings.ToLower(strings.Trim(text[at[0]:at[1]], "${}"))
		if own, found := s[name]; found {
			parsed, filledIn = append(parsed, own...), append(filledIn, own...)
		} else if part, known := partOf(name); known {
			parsed = append(parsed, part)
		} else {
			return nil, fmt.Errorf("the variable $%.60s is not supported; use one that the migration page lists", name)
		}
		if len(parsed) > maxParts {
			return nil, errors.New("it has too many variables; use fewer")
		}
		if isTooMuch(filledIn) {
			return nil, errors.New("it holds too much once its variables are filled in; use fewer, or shorter ones")
		}
	}
	return append(parsed, expand.Fixed(text[done:])...), nil
}

// maxParts keeps variables that are made of each other from growing without bound.
const maxParts = 64

// isTooMuch is given what a snippet's own variables put into one text. Each use of one takes two
// bytes of the snippet, so with no bound a short snippet could have each request build gigabytes.
func isTooMuch(filledIn expand.Text) bool {
	const maxBytes, maxVariables = 8 << 10, 6
	bytes, variables := 0, 0
	for _, part := range filledIn {
		bytes += len(part.Text)
		if !(expand.Text{part}).IsFixed() {
			variables++
		}
	}
	return bytes > maxBytes || variables > maxVariables
}

func requestPart(name string) (expand.Part, bool) {
	if source, found := sources[name]; found {
		return expand.Part{Source: source}, true
	}
	switch kind, rest, _ := strings.Cut(name, "_"); {
	case len(name) == 1 && "1" <= name && name <= "9":
		return expand.Part{Source: expand.Capture, Text: name}, true
	case rest == "":
	case kind == "http":
		return expand.Part{Source: expand.Header, Text: headerName(rest)}, true
	case kind == "cookie":
		return expand.Part{Source: expand.Cookie, Text: rest}, true
	case kind == "arg":
		return expand.Part{Source: expand.Argument, Text: rest}, true
	}
	return expand.Part{}, false
}

func headerName(variable string) string {
	return http.CanonicalHeaderKey(strings.ReplaceAll(variable, "_", "-"))
}

// mustParse is for the texts in this package.
func mustParse(text string) expand.Text {
	parsed, err := scope{}.parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// sets returns the edits that set headers, given as "Name: value".
func sets(lines ...string) []routes.HeaderEdit {
	edits := make([]routes.HeaderEdit, len(lines))
	for i, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		edits[i] = routes.HeaderEdit{Name: http.CanonicalHeaderKey(name), Value: mustParse(strings.TrimSpace(value))}
	}
	return edits
}
