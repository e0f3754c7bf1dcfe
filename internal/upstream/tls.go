package upstream

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/gateway/gateway/internal/routes"
)

// clientTLS returns the configuration for an HTTPS backend.
func clientTLS(backend *routes.Backend) *tls.Config {
	config := &tls.Config{ServerName: backend.ServerName, MinVersion: tls.VersionTLS12}
	if backend.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(backend.CA)) // with none, nothing is trusted
	}
	// Translation has checked the pair, so the error only says that there is none.
	if pair, err := tls.X509KeyPair([]byte(backend.ClientPair), []byte(backend.ClientPair)); err == nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	config.InsecureSkipVerify = backend.Unverified || backend.OmitsSNI
	if backend.OmitsSNI {
		config.ServerName = ""
	}
	if backend.OmitsSNI && !backend.Unverified { // crypto/tls verifies only the name that it sends
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{DNSName: backend.ServerName, Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config
}
