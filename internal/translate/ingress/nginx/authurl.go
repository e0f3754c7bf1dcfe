package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

// authRequest is what an auth server is told, beside the client's own header.
var authRequest = sets(
	"X-Original-Url: $scheme://$http_host$request_uri", "X-Original-Method: $request_method",
	"X-Auth-Request-Redirect: $request_uri", "X-Real-Ip: $remote_addr", "X-Forwarded-For: $remote_addr",
	"X-Request-Id: $req_id", "X-Sent-From: nginx-ingress-controller")

// authCompanions begin the keys that mean something only beside auth-url.
var authCompanions = []string{
	"auth-method", "auth-signin", "auth-request-redirect", "auth-always-set-cookie", "auth-cache-",
	"auth-proxy-set-headers", authSnippet,
}

func (s *Settings) readAuthURL(policy *routes.Policy, isReplaced bool) {
	r := s.reader
	if !r.has("auth-url") {
		return
	}
	s.check = r.ownCheck(r.text("auth-url"))
	verdictHeaders := r.readVerdictHeaders(policy, s.check != nil)
	switch {
	case s.check != nil && r.opts.Unpinned:
		r.fail("auth-url", errors.New("that is the gateway's own check, and --auth-listen is off; turn it on"))
	case s.check != nil:
		r.Note("%s is the gateway's own check, which is made in process", r.names["auth-url"])
	case isReplaced:
		r.Note("%s is not asked: the gateway's sign-in and its gateway/allow- rules take its place", r.names["auth-url"])
		r.fillFromSession("auth-response-headers", verdictHeaders, policy)
		r.fillFromSession(pathSnippet, s.snippet.request, policy)
	default:
		s.access.server, s.access.unasked = r.readAuthServer()
	}
	s.Traffic.Request.Headers = append(s.Traffic.Request.Headers, verdictHeaders...)
	for _, key := range authCompanions {
		r.skip(key)
	}
}

// readVerdictHeaders returns edits that drop the client's copies even if no server is asked.
func (r *Reader) readVerdictHeaders(policy *routes.Policy, isOwnCheck bool) []routes.HeaderEdit {
	return read(r, "auth-response-headers", nil, listOf(func(name string) (routes.HeaderEdit, error) {
		name = http.CanonicalHeaderKey(name)
		// Our own check only takes the gateway's credentials out of two headers, as the proxy does anyway.
		isNeedless := isOwnCheck && (name == "Cookie" || name == "Authorization")
		switch {
		case name == header.Token, isNeedless:
			return routes.HeaderEdit{Name: header.Token}, nil // which never passes
		case name == "Host":
			return routes.HeaderEdit{}, errors.New("an auth server cannot set Host; remove it")
		}
		return requestEdit(name, expand.Text{{Source: expand.AuthHeader, Text: name}}, policy)
	}), r.fail)
}

var checkPath = regexp.MustCompile(`^(?:/service/([-a-z0-9]+)/([-a-z0-9]+))?/nginx$`)

// ownCheck returns the Service that a URL of the gateway's own forward-auth listener is pinned to.
// That has no name if the check is not pinned. For any other URL, the result is nil.
func (r *Reader) ownCheck(text string) *routes.Object {
	to, err := url.Parse(text)
	if err != nil || r.opts.Cluster != "" {
		return nil
	}
	service, _ := r.serviceNamed(strings.ToLower(to.Hostname()))
	pinned := checkPath.FindStringSubmatch(to.Path)
	if service != r.opts.AuthService || pinned == nil {
		return nil
	}
	return &routes.Object{Namespace: pinned[1], Name: pinned[2]}
}

// readAuthServer also returns the conditions under which the server is not asked.
func (r *Reader) readAuthServer() (*guard.AuthServer, []*routes.Condition) {
	public := &routes.Policy{Auth: routes.AuthNone}
	fromSnippet := r.readSnippet(authSnippet, public) // first, as auth-signin may use its variables
	server := &guard.AuthServer{
		Subrequest:  read(r, "auth-url", routes.Subrequest{}, r.parseSubrequest, r.fail),
		Method:      http.MethodGet,
		Headers:     slices.Clip(authRequest),
		SignIn:      read(r, "auth-signin", nil, r.parseSignIn, r.warn),
		SetsCookies: routes.OnSuccess,
		Cache:       r.readAuthCache(),
	}
	if read(r, "auth-always-set-cookie", false, parseBool, r.fail) {
		server.SetsCookies = routes.Always
	}
	if r.has("auth-method") {
		methods := oneOf("get", "head", "post", "put", "patch", "delete", "options", "trace")
		server.Method = strings.ToUpper(read(r, "auth-method", "get", methods, r.fail))
		server.Headers = append(server.Headers, sets("X-Original-Uri: $request_uri", "X-Scheme: $scheme")...)
	}
	if to := read(r, "auth-request-redirect", "", parseURL, r.fail); to != "" {
		server.Headers = append(server.Headers, routes.HeaderEdit{Name: "X-Auth-Request-Redirect", Value: expand.Fixed(to)})
	}
	fromMap := r.readHeaderMap("auth-proxy-set-headers", func(name string, value expand.Text) (routes.HeaderEdit, error) {
		return translate.RequestEdit(name, value, public)
	})
	setsHost := func(e routes.HeaderEdit) bool { return e.Name == "Host" }
	if fromSnippet.host != nil || slices.ContainsFunc(fromMap, setsHost) {
		r.FailObject("an auth request's Host is that of %s, and cannot be set; remove the line", r.names["auth-url"])
	}
	server.Headers = slices.Concat(server.Headers, fromMap, fromSnippet.request)
	return server, r.exceptionsOf(fromSnippet.answers)
}

// exceptionsOf returns the conditions under which an auth snippet admits in the server's place.
func (r *Reader) exceptionsOf(answers []routes.Answer) (conditions []*routes.Condition) {
	for _, answer := range answers {
		if answer.Status >= http.StatusMultipleChoices {
			r.FailObject("%s returns %d, and only a 2xx is supported there; move the line to %s",
				r.names[authSnippet], answer.Status, prefix+pathSnippet)
		}
		conditions = append(conditions, answer.If)
	}
	return conditions
}

var signInCharacters = regexp.MustCompile(`^[-\w.~/:,?&=$%]+$`)

func (r *Reader) parseSignIn(text string) (*routes.Answer, error) {
	parameter := cmp.Or(r.text("auth-signin-redirect-param"), "rd")
	if !signInCharacters.MatchString(text + parameter) {
		return nil, errors.New("use only letters, digits and -._~/:,?&=$%")
	}
	_, query, hasQuery := strings.Cut(text, "?")
	if !strings.Contains("&"+query, "&"+parameter+"=") {
		separator := "?"
		if hasQuery {
			separator = "&"
		}
		text += separator + parameter + "=$scheme://$http_host$escaped_request_uri"
	}
	location, err := r.pathScope().parse(text)
	return &routes.Answer{Status: http.StatusFound, Location: location}, err
}

func (r *Reader) readAuthCache() *guard.AnswerCache {
	key := read(r, "auth-cache-key", nil, r.newScope().parse, r.warn)
	if key == nil {
		return nil
	}
	usual := map[int]time.Duration{200: 5 * time.Minute, 202: 5 * time.Minute, 401: 5 * time.Minute}
	return &guard.AnswerCache{Key: key, Lifetimes: read(r, "auth-cache-duration", usual, parseLifetimes, r.fail)}
}

// parseLifetimes reads a list such as "200 202 10m, 401 30s".
func parseLifetimes(text string) (map[int]time.Duration, error) {
	wrong := errors.New(`write statuses and a time, such as "200 202 10m, 401 30s"`)
	lifetimes := map[int]time.Duration{}
	for item := range strings.SplitSeq(text, ",") {
		words := strings.Fields(item)
		if len(words) == 0 {
			continue
		}
		lifetime, err := translate.ParseDuration(words[len(words)-1])
		if err != nil {
			return nil, wrong
		}
		statuses := words[:len(words)-1]
		if len(statuses) == 0 {
			statuses = []string{"200", "301", "302"}
		}
		for _, word := range statuses {
			status, err := strconv.Atoi(word)
			if err != nil && word != "any" {
				return nil, wrong
			}
			lifetimes[status] = lifetime
		}
	}
	return lifetimes, nil
}
