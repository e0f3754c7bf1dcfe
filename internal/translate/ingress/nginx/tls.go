package nginx

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/auth/clientcert"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// certificateHeaders tell a backend of the client's certificate, and drop the client's own copies.
var certificateHeaders = sets(
	"Ssl-Client-Verify: $ssl_client_verify", "Ssl-Client-Subject-Dn: $ssl_client_s_dn",
	"Ssl-Client-Issuer-Dn: $ssl_client_i_dn", "Ssl-Client-Cert:")

// readClientCertificate returns nil if none is asked for.
func (r *Reader) readClientCertificate() (*routes.ClientCertificate, []routes.HeaderEdit) {
	mode := read(r, "auth-tls-verify-client", "on", oneOf("on", "off", "optional", "optional_no_ca"), r.fail)
	if mode == "off" {
		r.skip("auth-tls-")
		return nil, certificateHeaders
	}
	rule := &routes.ClientCertificate{
		Optional:         mode != "on",
		AnyIssuer:        mode == "optional_no_ca",
		MaxIntermediates: read(r, "auth-tls-verify-depth", 1, parseCount, r.fail),
		Subject:          read(r, "auth-tls-match-cn", nil, parseRegexp, r.fail),
		ErrorPage:        read(r, "auth-tls-error-page", "", parseURL, r.warn),
	}
	secret, err := r.trustSecret("auth-tls-secret")
	if err == nil {
		rule.CA, rule.CRL = string(secret.Data[translate.CAKey]), string(secret.Data[translate.CRLKey])
		if _, err = clientcert.ParseRevocations(rule.CRL); err != nil {
			err = fmt.Errorf("its %s: %w; put a PEM revocation list there", translate.CRLKey, err)
		}
	}
	if err != nil {
		r.fail("auth-tls-secret", err)
	}
	if r.isOn("auth-tls-pass-certificate-to-upstream") {
		return rule, slices.Concat(certificateHeaders, sets("Ssl-Client-Cert: $ssl_client_escaped_cert"))
	}
	return rule, certificateHeaders
}

// trustSecret returns the Secret that a key names, if it has a CA.
func (r *Reader) trustSecret(key string) (*corev1.Secret, error) {
	secret, err := r.secretOf(key)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(secret.Data[translate.CAKey]) {
		err = errors.New("the Secret has no PEM certificate under " + translate.CAKey + "; add the CA's")
	}
	return secret, err
}

// backendTLS is what the proxy-ssl- keys say.
type backendTLS struct {
	ca, pair, name      string
	verifies, sendsName bool
}

func (r *Reader) readBackendTLS() *backendTLS {
	// Outside the dialect, a backend is verified and told its name unless the Ingress says otherwise.
	usual := "on"
	if r.opts.NginxDialect {
		usual = "off"
	}
	isOn := func(key string) bool { return read(r, key, usual, oneOf("on", "off"), r.fail) == "on" }
	b := &backendTLS{
		name:      read(r, "proxy-ssl-name", "", urlpath.ParseHost, r.fail),
		verifies:  isOn("proxy-ssl-verify"),
		sendsName: isOn("proxy-ssl-server-name"),
	}
	secret, err := r.trustSecret("proxy-ssl-secret")
	if err == nil {
		b.ca = string(secret.Data[translate.CAKey])
		if certificate := secret.Data[corev1.TLSCertKey]; len(certificate) > 0 {
			b.pair = string(certificate) + "\n" + string(secret.Data[corev1.TLSPrivateKeyKey])
			_, err = tls.X509KeyPair([]byte(b.pair), []byte(b.pair))
		}
	}
	if err != nil {
		r.fail("proxy-ssl-secret", err)
	}
	return b
}

// ApplyToBackend sets how a backend is spoken to, as the default for our own annotations.
func (s *Settings) ApplyToBackend(backend *routes.Backend, host *Host) {
	isDialect := s.reader.opts.NginxDialect
	if isDialect {
		backend.Protocol = routes.HTTP // whatever its port's appProtocol
	}
	backend.Protocol = ptr.Deref(s.protocol, backend.Protocol)
	if backend.Protocol != routes.HTTPS {
		return
	}
	b := cmp.Or(host.backendTLS, &backendTLS{verifies: !isDialect, sendsName: !isDialect})
	backend.CA, backend.ClientPair, backend.ServerName = b.ca, b.pair, b.name
	backend.Unverified, backend.OmitsSNI = !b.verifies, !b.sendsName
}
