package nginx

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes/expand"
)

// This file reads the directives that set a variable. Each use of one is replaced by its value.

var variableName = regexp.MustCompile(`^\$[A-Za-z_]\w*$`)

// steeringVariables begin the names of those that nginx or ingress-nginx reads. Setting
// one can choose the backend, change the query or skip a check.
var steeringVariables = []string{
	"proxy_", "pass_", "upstream_", "balancer_", "limit_", "global_rate_", "auth_cookie", "auth_keepalive", "authheader",
	"cache_key", "tmp_cache_key", "service_name", "service_port", "location_path", "namespace", "ingress_name",
	"connection_upgrade", "full_x_forwarded_for", "loggable", "redirect_to_https", "force_ssl_redirect", "ssl_",
	"force_no_ssl_redirect", "preserve_trailing_slash", "use_port_in_redirects", "enable_", "cors", "target",
}

// settableName returns the name of a variable, if setting it has no effect but where a text uses it.
func settableName(word string) (string, error) {
	if !variableName.MatchString(word) {
		return "", errArguments
	}
	name := strings.ToLower(word[1:])
	_, isOfRequest := requestPart(name)
	begins := func(start string) bool { return strings.HasPrefix(name, start) }
	if isOfRequest || slices.ContainsFunc(steeringVariables, begins) {
		return "", fmt.Errorf("$%.60s may steer nginx itself, which is not supported; if it does not, rename it", name)
	}
	return name, nil
}

// set reads the directive of that name.
func (s scope) set(word, text string) error {
	name, err := settableName(word)
	if err != nil {
		return err
	}
	value, err := s.parse(text)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(value, func(p expand.Part) bool { return p.Source == expand.Capture }):
		return errors.New("a capture cannot be kept in a variable; use it where the variable is used")
	case !usesAuthAnswer(s[name]):
		s[name] = value
	case value != nil:
		return errors.New("auth_request_set sets that variable too; remove one")
	}
	return nil
}

// setFromAnswer reads auth_request_set.
func (s scope) setFromAnswer(word, text string) (err error) {
	if !variableName.MatchString(word) {
		return errArguments
	}
	s[strings.ToLower(word[1:])], err = s.parseAnswer(text)
	return err
}

func usesAuthAnswer(text expand.Text) bool {
	return slices.ContainsFunc(text, func(p expand.Part) bool {
		return p.Source == expand.AuthHeader || p.Source == expand.AuthCookie || p.Source == expand.AuthStatus
	})
}

// declare lets other annotations use the variables of a snippet.
func (r *Reader) declare(key string, variables scope) {
	switch key {
	case pathSnippet:
		maps.Copy(r.declared, variables)
	case authSnippet:
		// nginx runs auth_request_set only in the location that asks, and this snippet is in the one that is asked.
		for name, value := range variables {
			if _, isSet := r.declared[name]; !isSet && usesAuthAnswer(value) {
				r.declared[name] = nil
			}
		}
	}
}

// pathScope is newScope with the variables that have been declared.
func (r *Reader) pathScope() scope {
	variables := r.newScope()
	maps.Copy(variables, r.declared)
	return variables
}
