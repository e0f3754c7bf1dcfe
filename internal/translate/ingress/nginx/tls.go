package nginx

import (
	"cmp"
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

// clients is what the auth-tls- keys say.
type clients struct {
	rule    *routes.ClientCertificate
	headers []routes.HeaderEdit
}

// readClientCertificate returns nil if none is asked for.
func (r *Reader) readClientCertificate() (*routes.ClientCertificate, []routes.HeaderEdit) {
	if r.clients == nil {
		rule, headers := r.parseClientCertificate()
		r.clients = &clients{rule, headers}
	}
	return r.clients.rule, r.clients.headers
}

func (r *Reader) parseClientCertificate() (*routes.ClientCertificate, []routes.HeaderEdit) {
	mode := read(r, "auth-tls-verify-client", "on", oneOf("on", "off", "optional", "optional_no_ca"), r.fail)
	if mode == "off" {
		r.skip("auth-tls-")
		return nil, certificateHeaders
	}
	rule := &routes.ClientCertificate{
		Optional:         mode != "on",
		AnyIssuer:        mode == "optional_no_ca",
		MaxIntermediates: read(r, "auth-tls-verify-depth", 1, parseCount, r.fail),
		Subject:          read(r, "auth-tls-match-cn", nil, r.parseSharedRegexp, r.fail),
		ErrorPage:        read(r, "auth-tls-error-page", "", parseURL, r.warn),
	}
	secret, err := r.secretOf("auth-tls-secret")
	if err == nil {
		rule.CA, err = translate.SecretCA(secret, r.opts)
	}
	if err == nil {
		rule.CRL, err = r.revocationsIn(secret)
	}
	if err != nil {
		r.fail("auth-tls-secret", err)
		rule.CA = translate.UnreadCA("Secret", r.objectNamed(r.text("auth-tls-secret")))
	}
	if r.isOn("auth-tls-pass-certificate-to-upstream") {
		return rule, slices.Concat(certificateHeaders, sets("Ssl-Client-Cert: $ssl_client_escaped_cert"))
	}
	return rule, certificateHeaders
}

// revocationsIn returns the PEM of a Secret's revocation lists.
func (r *Reader) revocationsIn(secret *corev1.Secret) (string, error) {
	return translate.ParseOnce(r.opts.Memo, secret, translate.CRLKey, func() (string, error) {
		text := string(secret.Data[translate.CRLKey])
		if _, err := clientcert.ParseRevocations(text); err != nil {
			return text, fmt.Errorf("its %s: %w; put a PEM revocation list there", translate.CRLKey, err)
		}
		return text, nil
	})
}

// backendTLS is what the proxy-ssl- keys say.
type backendTLS struct {
	ca, pair, name      string
	verifies, sendsName bool
}

func (r *Reader) readBackendTLS() *backendTLS {
	if r.backendTLS == nil {
		r.backendTLS = r.parseBackendTLS()
	}
	return r.backendTLS
}

func (r *Reader) parseBackendTLS() *backendTLS {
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
	secret, err := r.secretOf("proxy-ssl-secret")
	if err == nil {
		b.ca, err = translate.SecretCA(secret, r.opts)
	}
	if err == nil && len(secret.Data[corev1.TLSCertKey]) > 0 {
		var pair string
		if pair, err = translate.PairText(secret, r.opts); err == nil {
			b.pair = pair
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
