// Package roots parses bundles of CA certificates. Many routes may name one bundle, and share what it is parsed to.
package roots

import (
	"crypto/x509"

	"github.com/gateway/gateway/internal/cache"
)

// maxBytes bounds the PEM of the bundles that are remembered.
const maxBytes = 8 << 20

var parsed = cache.NewSized(maxBytes, func(pem string, _ *x509.CertPool) int { return len(pem) })

// Pool returns the certificates in some PEM. With none, nothing is trusted. The pool may not be changed.
func Pool(pem string) *x509.CertPool {
	return parsed.GetOrAdd(pem, func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM([]byte(pem))
		return pool
	})
}
