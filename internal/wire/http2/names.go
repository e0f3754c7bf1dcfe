package http2

import (
	"net/http"
	"strings"
)

// The names of usual fields, in HTTP/2's case and in net/http's. To look one up is cheaper than to convert it.
var canonicalNames, lowerNames = map[string]string{}, map[string]string{}

func init() {
	for lower := range strings.FieldsSeq(`
		accept accept-encoding accept-language accept-ranges access-control-allow-credentials
		access-control-allow-origin age authorization cache-control content-disposition content-encoding
		content-language content-length content-range content-security-policy content-type cookie date dnt etag
		expires grpc-accept-encoding grpc-encoding grpc-message grpc-status grpc-timeout if-modified-since
		if-none-match last-modified link location origin pragma priority range referer referrer-policy sec-ch-ua
		sec-ch-ua-mobile sec-ch-ua-platform sec-fetch-dest sec-fetch-mode sec-fetch-site sec-fetch-user server
		set-cookie strict-transport-security te traceparent upgrade-insecure-requests user-agent vary via
		x-content-type-options x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto x-frame-options
		x-request-id x-requested-with`) {
		canonical := http.CanonicalHeaderKey(lower)
		canonicalNames[lower], lowerNames[canonical] = canonical, lower
	}
}

// isOfConnection reports whether a header belongs to HTTP/1 alone (RFC 9113, 8.2.2).
func isOfConnection(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}
