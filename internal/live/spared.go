package live

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

// This file says which clients get a plain answer, though they accept a compressed one.

func (o *Outgoing) sparesClient(wire *http.Request, answer http.Header) bool {
	c, r := o.compression, o.request
	matchesAgent := func(pattern *regexp.Regexp) bool { return pattern.MatchString(r.Get("User-Agent")) }
	return hasToken(r.Header, "Cache-Control", "no-transform") ||
		c.SkipsHTTP10 && !wire.ProtoAtLeast(1, 1) ||
		slices.ContainsFunc(c.SkippedAgents, matchesAgent) ||
		r.Header["Via"] != nil && !compressesForProxy(c.Proxied, r.Header, answer)
}

// compressesForProxy tries the conditions of gzip_proxied in nginx's order: the first header that is there decides.
func compressesForProxy(when routes.Proxied, asked, answer http.Header) bool {
	says := func(condition routes.Proxied, directive string) bool {
		return when.Has(condition) && hasToken(answer, "Cache-Control", directive)
	}
	switch {
	case when.Has(routes.ProxiedOff):
		return false
	case when == 0, when.Has(routes.ProxiedAny), when.Has(routes.ProxiedAuth) && asked["Authorization"] != nil:
		return true
	case answer["Expires"] != nil:
		expires, err := http.ParseTime(answer.Get("Expires"))
		return when.Has(routes.ProxiedExpired) && err == nil && expires.Before(time.Now().Truncate(time.Second))
	case answer["Cache-Control"] != nil:
		return says(routes.ProxiedNoCache, "no-cache") || says(routes.ProxiedNoStore, "no-store") ||
			says(routes.ProxiedPrivate, "private")
	}
	hasValidator := when.Has(routes.ProxiedNoLastModified) && answer["Last-Modified"] != nil ||
		when.Has(routes.ProxiedNoETag) && answer["Etag"] != nil
	return !hasValidator
}
