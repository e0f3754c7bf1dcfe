package provider

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	callTimeout   = 10 * time.Second
	maxReplyBytes = 4 << 20
)

// newClient returns the client for all calls to one provider. If internal is
// set, calls to the issuer go there.
func newClient(roots *x509.CertPool, issuer, internal *url.URL) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	transport.MaxIdleConnsPerHost = 16
	return &http.Client{Timeout: callTimeout, Transport: &backChannel{transport, issuer, internal}}
}

type backChannel struct {
	next             http.RoundTripper
	issuer, internal *url.URL
}

func (b *backChannel) RoundTrip(request *http.Request) (*http.Response, error) {
	// If the call comes round to this gateway, it then gets 401, and not a sign-in that waits on this very call.
	request = request.Clone(request.Context())
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	if b.internal != nil {
		request.URL, request.Host = rebase(request.URL, b.issuer, b.internal), ""
	}
	reply, err := b.next.RoundTrip(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w; supply the provider's CA with --oidc-ca-file or SSL_CERT_FILE", err)
	}
	if err != nil {
		return nil, err
	}
	reply.Body = http.MaxBytesReader(nil, reply.Body, maxReplyBytes)
	return reply, nil
}

// rebase moves a URL on from's origin to to's, and below to's path if it is
// below from's. Any other URL is returned as it is.
func rebase(u, from, to *url.URL) *url.URL {
	if u.Scheme != from.Scheme || u.Host != from.Host {
		return u
	}
	moved := *u
	moved.Scheme, moved.Host = to.Scheme, to.Host
	if rest, found := strings.CutPrefix(u.Path, strings.TrimSuffix(from.Path, "/")+"/"); found {
		moved.Path, moved.RawPath = strings.TrimSuffix(to.Path, "/")+"/"+rest, ""
	}
	return &moved
}

// A keyCache sits under go-oidc's key set, which fetches anew for every token
// that it cannot verify. When the limit is spent or the provider is down, it
// answers with the last good keys.
type keyCache struct {
	next  http.RoundTripper
	limit *rate.Limiter

	mu   sync.Mutex
	last []byte
}

func (k *keyCache) RoundTrip(request *http.Request) (*http.Response, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	err := errors.New("the provider's keys could not be fetched a moment ago")
	if k.limit.Allow() {
		var keys []byte
		if keys, err = k.fetch(request); err == nil {
			k.last = keys
		}
	}
	if k.last == nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(k.last))}, nil
}

func (k *keyCache) fetch(request *http.Request) ([]byte, error) {
	reply, err := (&http.Client{Transport: k.next}).Do(request) //nolint:gosec // the provider's own metadata names the URL
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	keys, err := io.ReadAll(reply.Body)
	if err == nil && (reply.StatusCode != http.StatusOK || object(keys)["keys"] == nil) {
		err = fmt.Errorf("%s answered %d, with no keys", request.URL, reply.StatusCode)
	}
	return keys, err
}
