package nginx

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/snippet"
)

// A block is what the directives of a snippet, or of a location in one, come to.
type block struct {
	answers   []routes.Answer
	addresses []guard.AddressRule
	host      expand.Text
	request   []routes.HeaderEdit
	replaced  []routes.HeaderEdit // in the response
	added     []routes.HeaderEdit // to the response
	hidden    []string            // the names of the backend's headers that do not pass
	gzip      gzipSettings
	expires   expiresSetting
	locations []location
}

// A blockReader reads the directives of one snippet.
type blockReader struct {
	*Reader
	key    string
	scope  scope
	policy *routes.Policy
}

// readSnippet parses a snippet into actions. Nothing in it is ever run.
func (r *Reader) readSnippet(key string, policy *routes.Policy) (b block) {
	if !r.has(key) {
		return b
	}
	r.text(key)
	directives, err := snippet.Parse(r.all[r.names[key]]) // untrimmed, so that lines count as written
	if err == nil {
		variables := r.newScope()
		b, err = (&blockReader{r, key, variables, policy}).read(directives, key == serverSnippet)
		r.declare(key, variables)
	}
	if err != nil {
		r.FailObject("%s, %v", r.names[key], err) // not its text, which may hold a secret
	}
	return b
}

// phaseOf orders directives as nginx runs them, so that a header can use a variable that is set further down.
func phaseOf(d snippet.Directive) int {
	switch d.Name {
	case "auth_request_set":
		return 0
	case "set", "if", "return", "rewrite":
		return 1
	}
	return 2
}

func (r *blockReader) read(directives []snippet.Directive, takesLocations bool) (b block, err error) {
	byPhase := func(a, b snippet.Directive) int { return phaseOf(a) - phaseOf(b) }
	for _, d := range slices.SortedStableFunc(slices.Values(directives), byPhase) {
		switch {
		case isTuning(d):
			r.Note("%s has %s, which only tunes nginx, and has no effect", r.names[r.key], d.Name)
		case r.opts.NginxDialect && restatesDefault(d):
			r.Note("%s has %s off, which holds anyway unless an annotation turns it on", r.names[r.key], d.Name)
		case r.key == authSnippet && !slices.Contains(authDirectives, d.Name):
			err = errors.New("only " + strings.Join(authDirectives, ", ") + " are supported here; remove it")
		case d.Name == "location" && d.IsBlock && takesLocations:
			err = r.readLocation(&b, d)
		case d.Name == "if" && d.IsBlock:
			err = r.readIf(&b, d)
		case d.IsBlock:
			err = errUnsupported
		default:
			err = r.readDirective(&b, d.Name, d.Arguments)
		}
		if err != nil {
			return block{}, fmt.Errorf("line %d, %.40q: %w", d.Line, d.Name, err)
		}
	}
	return b, nil
}

var authDirectives = []string{"proxy_set_header", "auth_request_set", "if", "return"}

// isTuning reports whether a directive changes nothing that a client or a backend relies on.
func isTuning(d snippet.Directive) bool {
	names := []string{
		"client_body_buffer_size", "proxy_buffer_size", "proxy_buffers", "proxy_busy_buffers_size",
		"gzip_buffers", "gzip_comp_level", "gzip_static",
	}
	return !d.IsBlock && slices.Contains(names, d.Name)
}

// restatesDefault reports whether a directive turns off what ingress-nginx has off.
func restatesDefault(d snippet.Directive) bool {
	switches := []string{"ssl_verify_client", "proxy_ssl_verify", "server_tokens"}
	return !d.IsBlock && slices.Contains(switches, d.Name) && slices.Equal(d.Arguments, []string{"off"})
}

var (
	errUnsupported = errors.New("that directive is not supported, and may restrict access; " +
		"say the same with an annotation, then remove it")
	errArguments = errors.New("these arguments are not supported; see the migration page for the forms that are")
)

func (r *blockReader) readDirective(b *block, name string, args []string) (err error) {
	switch {
	case name == "more_set_headers" && len(args) > 0:
		return r.readReplacedHeaders(b, args)
	case name == "add_header" && (len(args) == 2 || len(args) == 3 && args[2] == "always"):
		edit, err := r.responseEdit(args[0], args[1])
		edit.Append = edit.Name != "Content-Type"
		if len(args) == 2 {
			edit.When = routes.OnSuccess
		}
		b.added = append(b.added, edit)
		return err
	case name == "proxy_set_header" && len(args) == 2:
		return r.readRequestHeader(b, args[0], args[1])
	case name == "more_clear_headers" && len(args) > 0 && !strings.Contains(strings.Join(args, ""), ":"):
		return r.readReplacedHeaders(b, args)
	case name == "proxy_hide_header" && len(args) == 1:
		edit, err := translate.ResponseEdit(args[0], nil)
		b.hidden = append(b.hidden, edit.Name)
		return err
	case name == "auth_request_set" && len(args) == 2:
		return r.scope.setFromAnswer(args[0], args[1])
	case name == "set" && len(args) == 2:
		return r.scope.set(args[0], args[1])
	case name == "return":
		answer, err := r.readReturn(args)
		b.answers = append(b.answers, answer)
		return err
	case name == "rewrite" && len(args) == 3 && (args[2] == "permanent" || args[2] == "redirect"):
		return r.readRedirect(b, args)
	case (name == "allow" || name == "deny") && len(args) == 1:
		rule := guard.AddressRule{Allow: name == "allow"}
		if args[0] != "all" {
			rule.Network, err = request.ParseNetwork(args[0])
		}
		b.addresses = append(b.addresses, rule)
		return err
	case slices.Contains(gzipDirectives, name):
		return r.readGzip(&b.gzip, name, args)
	case name == "expires":
		b.expires.isSet = true
		b.expires.expiry, err = parseExpires(args)
		return err
	case slices.Contains(directiveNames, name):
		return errArguments
	}
	return errUnsupported
}

var directiveNames = []string{
	"more_set_headers", "more_clear_headers", "add_header", "proxy_hide_header", "proxy_set_header",
	"auth_request_set", "set", "rewrite", "allow", "deny",
}

func (r *blockReader) responseEdit(name, text string) (routes.HeaderEdit, error) {
	value, err := r.scope.parse(text)
	if err != nil {
		return routes.HeaderEdit{}, err
	}
	return translate.ResponseEdit(name, value)
}

func (r *blockReader) readReplacedHeaders(b *block, lines []string) error {
	for _, line := range lines {
		name, text, _ := strings.Cut(line, ":")
		if strings.HasPrefix(name, "-") || strings.HasSuffix(name, "*") {
			return errArguments
		}
		edit, err := r.responseEdit(strings.TrimSpace(name), strings.TrimSpace(text))
		if err != nil {
			return err
		}
		b.replaced = append(b.replaced, edit)
	}
	return nil
}

func (r *blockReader) readRequestHeader(b *block, name, text string) error {
	if strings.EqualFold(name, "Upgrade") || strings.EqualFold(name, "Connection") {
		r.Note("%s sets %s, which has no effect: WebSockets pass without it", r.names[r.key], name)
		return nil
	}
	value, err := r.scope.parse(text)
	if err != nil {
		return err
	}
	r.compareRequestHeader(name, text)
	edit, err := requestEdit(name, value, r.policy)
	if edit.Name == "Host" {
		b.host = edit.Value
	} else {
		b.request = append(b.request, edit)
	}
	return err
}

// requestEdit is translate.RequestEdit, but lets an app's own auth server say who is there.
// Where the gateway signs people in, its word stands, and the edit only removes.
func requestEdit(name string, value expand.Text, policy *routes.Policy) (routes.HeaderEdit, error) {
	folded := []byte(header.Fold(name))
	isVerdict := len(value) == 1 && value[0].Source == expand.AuthHeader
	if !isVerdict || !httpguts.ValidHeaderFieldName(name) || !header.IsIdentity(folded) && !policy.SetsHeader(folded) {
		return translate.RequestEdit(name, value, policy)
	}
	if policy.Auth != routes.AuthNone {
		value = nil
	}
	return routes.HeaderEdit{Name: http.CanonicalHeaderKey(name), Value: value}, nil
}

func isAbsolute(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

func (r *blockReader) readReturn(args []string) (answer routes.Answer, err error) {
	if len(args) == 1 && isAbsolute(args[0]) {
		args = []string{"302", args[0]}
	}
	if len(args) == 0 || len(args) > 2 {
		return answer, errArguments
	}
	answer.Status, err = strconv.Atoi(args[0])
	if err != nil || answer.Status < http.StatusOK || answer.Status > 599 {
		return answer, errors.New("write a status from 200 to 599")
	}
	if len(args) == 1 {
		return answer, nil
	}
	if routes.IsRedirect(answer.Status) {
		answer.Location, err = r.scope.parse(args[1])
	} else {
		answer.Body, err = r.scope.parse(args[1])
	}
	if !answer.Body.IsFixed() {
		r.differ("%s returns a text with variables, which is sent as plain text and not as HTML", r.names[r.key])
	}
	return answer, err
}

func (r *blockReader) readRedirect(b *block, args []string) error {
	pattern, err := r.parseRegexp(args[0])
	if err != nil {
		return err
	}
	text, dropsQuery := strings.CutSuffix(args[1], "?")
	answer := routes.Answer{
		If:        &routes.Condition{Value: expand.Of(expand.Path), Matches: pattern},
		Status:    http.StatusFound,
		KeepQuery: !dropsQuery,
	}
	if args[2] == "permanent" {
		answer.Status = http.StatusMovedPermanently
	}
	answer.Location, err = r.scope.parse(text)
	b.answers = append(b.answers, answer)
	return err
}
