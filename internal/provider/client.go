package provider

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/metrics/tracing"
)

const (
	callTimeout   = 10 * time.Second
	maxReplyBytes = 4 << 20
)

// newBackChannel returns the transport for all calls to one provider. If internal
// is set, calls to the issuer go there.
func newBackChannel(roots *x509.CertPool, issuer, internal *url.URL) *backChannel {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	transport.MaxIdleConnsPerHost = 16
	return &backChannel{next: transport, issuer: issuer, internal: internal}
}

func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Timeout: callTimeout, Transport: transport}
}

type backChannel struct {
	next             http.RoundTripper
	issuer, internal *url.URL
	// sendPublicHost puts the issuer's host in the Host header. That is not the
	// default, since a proxy at the internal URL may route by the internal name.
	sendPublicHost atomic.Bool
	// site is the siteHeader of the last discovery document. It is nil if that call failed.
	site atomic.Pointer[string]
}

// routeInternally sends a call for the issuer to the internal URL. It names the
// public address, as some providers build their issuer from the request.
func (b *backChannel) routeInternally(request *http.Request) {
	request.URL = rebase(request.URL, b.issuer, b.internal)
	request.Host = ""
	if request.URL.Host != b.internal.Host {
		return
	}
	request.Header.Set("X-Forwarded-Host", b.issuer.Host)
	request.Header.Set("X-Forwarded-Proto", b.issuer.Scheme)
	if b.sendPublicHost.Load() {
		request.Host = b.issuer.Host
	}
}

func (b *backChannel) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// The provider may be behind this gateway. Asking for JSON then gets a 401,
	// and not a sign-in that would wait on this very call.
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	if b.internal != nil {
		b.routeInternally(request)
	}
	reply, err := tracing.RoundTrip(b.next, tracing.Provider, request)
	b.noteSite(request, reply)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w; supply the provider's CA with --oidc-ca-file or SSL_CERT_FILE", err)
	}
	if err != nil {
		return nil, err
	}
	reply.Body = http.MaxBytesReader(nil, reply.Body, maxReplyBytes)
	return reply, nil
}

// rebase replaces from's origin in u with to's, and from's path prefix, if u has
// it, with to's. A URL on any other origin is returned as it is.
func rebase(u, from, to *url.URL) *url.URL {
	if u.Scheme != from.Scheme || u.Host != from.Host {
		return u
	}
	moved := *u
	moved.Scheme, moved.Host = to.Scheme, to.Host
	if rest, found := strings.CutPrefix(u.Path, strings.TrimSuffix(from.Path, "/")+"/"); found {
		moved.Path = strings.TrimSuffix(to.Path, "/") + "/" + rest
		moved.RawPath = ""
	}
	return &moved
}
