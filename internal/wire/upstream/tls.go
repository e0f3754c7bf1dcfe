package upstream

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth/roots"
	"github.com/gateway/gateway/internal/routes"
)

// clientTLS returns the configuration for an HTTPS backend.
func clientTLS(backend *routes.Backend) *tls.Config {
	config := &tls.Config{ServerName: backend.ServerName, MinVersion: tls.VersionTLS12}
	if backend.CA != "" {
		config.RootCAs = roots.Pool(backend.CA)
	}
	// Translation has checked the pair, so the error only says that there is none.
	if pair, err := tls.X509KeyPair([]byte(backend.ClientPair), []byte(backend.ClientPair)); err == nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	// crypto/tls verifies only the name that it sends.
	verifiesItself := backend.OmitsSNI || backend.AltNames != ""
	config.InsecureSkipVerify = backend.Unverified || verifiesItself
	if backend.OmitsSNI {
		config.ServerName = ""
	}
	if verifiesItself && !backend.Unverified {
		names := strings.Split(cmp.Or(backend.AltNames, backend.ServerName), "\n")
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verify(state.PeerCertificates, config.RootCAs, names)
		}
	}
	return config
}

// verify checks that a chain is good for one of the host names or URIs.
func verify(chain []*x509.Certificate, roots *x509.CertPool, names []string) error {
	leaf, options := chain[0], x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	for _, name := range names {
		isName := func(uri *url.URL) bool { return uri.String() == name }
		if leaf.VerifyHostname(name) == nil || slices.ContainsFunc(leaf.URIs, isName) {
			return nil
		}
	}
	return fmt.Errorf("the backend's certificate is not for %s", strings.Join(names, " or "))
}
