package nginx

import (
	"maps"
	"slices"
	"strings"
)

// tuningKeys change nothing that a client or a backend relies on.
var tuningKeys = []string{
	"client-body-buffer-size", "proxy-buffer-size", "proxy-buffers-number", "proxy-busy-buffers-size",
	"proxy-max-temp-file-size", "proxy-buffering", "proxy-request-buffering", "auth-keepalive", "auth-keepalive-requests",
	"auth-keepalive-share-vars", "auth-keepalive-timeout", "http2-push-preload", "load-balance", "enable-access-log",
	"enable-rewrite-log", "modsecurity-transaction-id",
}

// differences says what the gateway does in the place of a key that it does not honour.
var differences = map[string]string{
	"ssl-ciphers":                       "--tls-profile holds for all hosts",
	"ssl-prefer-server-ciphers":         "--tls-profile holds for all hosts",
	"proxy-ssl-ciphers":                 "backends are offered Go's default ciphers",
	"proxy-ssl-protocols":               "backends are offered TLS 1.2 and 1.3",
	"proxy-ssl-verify-depth":            "a backend's chain may have any length",
	"proxy-next-upstream":               "only a request that can have had no effect is sent again",
	"proxy-next-upstream-timeout":       "only a request that can have had no effect is sent again",
	"proxy-next-upstream-tries":         "up to 10 endpoints are tried",
	"proxy-http-version":                "backends get HTTP/1.1",
	"connection-proxy-header":           "connections to backends are kept open",
	"service-upstream":                  "traffic goes straight to the pods",
	"fastcgi-index":                     "FastCGI is not spoken",
	"fastcgi-params-configmap":          "FastCGI is not spoken",
	"limit-rate":                        "responses go at full speed",
	"limit-rate-after":                  "responses go at full speed",
	"relative-redirects":                "redirects name the host",
	"use-port-in-redirects":             "redirects to HTTPS have the port of --url",
	"enable-opentelemetry":              "traces are set for the whole gateway, by OpenTelemetry's variables",
	"opentelemetry-operation-name":      "a span is named by its method and its route's prefix",
	"opentelemetry-trust-incoming-span": "only --trust-traceparent has a parent followed",
}

// unsupportedGuards keep someone out, or show that something was meant to.
var unsupportedGuards = []string{
	"enable-global-auth", "enable-modsecurity", "enable-owasp-core-rules", "modsecurity-snippet", "stream-snippet",
}

// orphanedGuards give the key without which each guards nothing.
var orphanedGuards = map[string]string{
	"auth-secret":            "auth-type",
	"auth-tls-verify-client": "auth-tls-secret",
	"auth-tls-match-cn":      "auth-tls-secret",
}

func restrictsAccess(key string) bool {
	return strings.HasPrefix(key, "auth-") || strings.HasSuffix(key, "-snippet") ||
		strings.HasSuffix(key, "-source-range") || key == "satisfy" || slices.Contains(unsupportedGuards, key)
}

// ReportUnread says what becomes of each key that nothing has read.
func (r *Reader) ReportUnread() {
	for _, key := range slices.Sorted(maps.Keys(r.unread)) {
		name, text := r.names[key], strings.ToLower(r.text(key))
		isOff := text == "false" || text == "off"
		switch {
		case slices.Contains(tuningKeys, key), key == "proxy-http-version" && text == "1.1":
			r.Note("%s only tunes nginx, and has no effect", name)
		case isOff && key != "proxy-next-upstream":
			r.Note("%s is off, and has no effect", name)
		case differences[key] != "":
			r.Warn("%s has no effect: %s", name, differences[key])
		case orphanedGuards[key] != "":
			r.FailObject("%s guards nothing without %s; add that, or remove it", name, prefix+orphanedGuards[key])
		case slices.Contains(unsupportedGuards, key), restrictsAccess(key) && !r.opts.NginxDialect:
			r.FailObject("%s", name+MayRestrict)
		default:
			r.Note("%s has no effect here, nor had it in ingress-nginx", name)
		}
	}
}

// HasUnreadGuard reports whether a key that nothing has read so far may restrict access.
func (r *Reader) HasUnreadGuard() bool {
	for key := range r.unread {
		if restrictsAccess(key) && !slices.Contains(tuningKeys, key) && !strings.EqualFold(r.all[r.names[key]], "false") {
			return true
		}
	}
	return false
}
