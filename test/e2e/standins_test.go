//go:build e2e

package e2e

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// Envoy and ingress-nginx have no package to install. These do what their
// documentation says that they do with the settings in our recipes.

func setting(recipe, pattern string) string {
	return regexp.MustCompile(pattern).FindStringSubmatch(recipe)[1]
}

func proxyTo(address string) http.Handler {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", address
	}}
}

const (
	wellKnownResource = "/.well-known/oauth-protected-resource"
	wellKnownServer   = "/.well-known/oauth-authorization-server"
)

// standIn sends /_oauth and metadata to the gateway, and all else to the app if the check allows it.
func standIn(
	copied, removed []string,
	ask func(*http.Request) *http.Request,
	refuse func(http.ResponseWriter, *http.Request, *http.Response),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path+"/", "/_oauth/") || strings.HasPrefix(r.URL.Path, wellKnownResource) ||
			r.URL.Path == wellKnownServer {
			proxyTo("gateway.gateway.svc:4181").ServeHTTP(w, r)
			return
		}
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		r.Header.Add("X-Forwarded-For", peer)
		answer := kit.Must(http.DefaultTransport.RoundTrip(ask(r))) //nolint:bodyclose // on the next line
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			refuse(w, r, answer)
			return
		}
		for _, name := range removed {
			r.Header.Del(name)
		}
		for _, name := range copied {
			if values := answer.Header.Values(name); values != nil {
				r.Header.Set(name, values[0])
			}
		}
		proxyTo(rig.AppAddress).ServeHTTP(w, r)
	}
}

func envoyStandIn(recipe string) http.Handler {
	server, prefix := setting(recipe, `uri: "(.*?)"`), setting(recipe, `path_prefix: (.*)`)
	allowed := regexp.MustCompile(setting(recipe, `regex: "(.*)"`))
	copied := strings.Split(setting(recipe, `patterns: \[\{exact: (.*)\}\]`), "}, {exact: ")
	statusOnError := http.StatusForbidden
	if strings.Contains(recipe, "status_on_error: {code: ServiceUnavailable}") {
		statusOnError = http.StatusServiceUnavailable
	}
	removed := []string{setting(recipe, `cluster: app}\s+request_headers_to_remove: \[(.*)\]`)}
	return standIn(copied, removed, func(r *http.Request) *http.Request {
		check := kit.NewRequest(r.Method, server+prefix+r.RequestURI, nil, "Host: "+r.Host, "X-Forwarded-Proto: http")
		for name, values := range r.Header {
			if allowed.MatchString(strings.ToLower(name)) {
				check.Header[name] = values
			}
		}
		return check
	}, func(w http.ResponseWriter, _ *http.Request, answer *http.Response) {
		if answer.StatusCode >= http.StatusInternalServerError {
			w.WriteHeader(statusOnError)
			return
		}
		maps.Copy(w.Header(), answer.Header)
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, answer.Body)
	})
}

func ingressNginxStandIn(recipe string) http.Handler {
	copied := strings.Split(setting(recipe, `auth-response-headers: (.*)`), ",")
	return standIn(copied, copied, func(r *http.Request) *http.Request {
		check := kit.NewRequest(http.MethodGet, setting(recipe, `auth-url: (.*)`), nil)
		check.Header = r.Header.Clone()
		check.Header.Set("X-Original-Url", "http://"+r.Host+r.RequestURI)
		check.Header.Set("X-Original-Method", r.Method)
		return check
	}, func(w http.ResponseWriter, r *http.Request, answer *http.Response) {
		switch answer.StatusCode {
		case http.StatusUnauthorized:
			signIn := strings.NewReplacer("https:", "http:", "$escaped_request_uri", url.QueryEscape(r.RequestURI)).
				Replace(setting(recipe, `auth-signin: (.*)`))
			http.Redirect(w, r, signIn, http.StatusFound)
		case http.StatusForbidden:
			w.WriteHeader(http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
}
