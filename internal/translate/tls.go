package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/auth/password"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// The keys that this file reads.
var (
	backendProtocolKey   = Define("backend-protocol")
	backendCASecretKey   = Define("backend-ca-secret")
	backendServerNameKey = Define("backend-server-name")
	backendVerifyKey     = Define("backend-verify")
	TLSSecretKey         = Define("tls-secret")
)

// Where a Secret holds a CA, by cert-manager's convention; what that has revoked; and an htpasswd file.
const (
	CAKey       = "ca.crt"
	CRLKey      = "ca.crl"
	HtpasswdKey = "auth"
)

// ReadsSecretKey reports whether translation may look at an entry of a Secret.
func ReadsSecretKey(key string, value []byte) bool {
	const maxHashBytes = 512
	return slices.Contains([]string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, CAKey, CRLKey, HtpasswdKey}, key) ||
		len(value) < maxHashBytes && password.LooksLikeHash(strings.TrimSpace(string(value)))
}

// ParseProtocol reads a value of gateway/backend-protocol.
func ParseProtocol(text string) (routes.Protocol, error) {
	switch strings.ToLower(text) {
	case "http":
		return routes.HTTP, nil
	case "https":
		return routes.HTTPS, nil
	case "h2c":
		return routes.H2C, nil
	}
	return routes.HTTP, errors.New("write http, https or h2c; gRPC is h2c, or https with TLS")
}

// ReadBackendProtocol reads how a backend is spoken to. What the backend holds already is
// the default. An HTTPS backend is verified against its Service's DNS name, unless something says otherwise.
// The namespace is that of the object with the annotations.
func ReadBackendProtocol(r *Reader, backend *routes.Backend, namespace string, others Objects, opts Options) {
	backend.Protocol = Value(r, backendProtocolKey, backend.Protocol, ParseProtocol)
	if backend.Protocol != routes.HTTPS {
		for _, key := range []string{backendCASecretKey, backendServerNameKey, backendVerifyKey} {
			if s, text, found := r.Lookup(key); found && s.Route == r.Route && !r.Has(backendProtocolKey) {
				r.Fail(s, text, errors.New("the backend is not spoken to over TLS; set gateway/backend-protocol: https"))
			}
		}
		return
	}
	name := backend.Service.Name + "." + backend.Service.Namespace + ".svc"
	if host, _, err := net.SplitHostPort(backend.External); err == nil {
		name = host
	}
	verifies := !backend.Unverified || r.Has(backendCASecretKey) || r.Has(backendServerNameKey)
	backend.Unverified = !Value(r, backendVerifyKey, verifies, ParseBool)
	if s, text, found := r.Lookup(backendCASecretKey); found && backend.Unverified {
		r.Fail(s, text, errors.New("gateway/backend-verify is false, so no CA is used; remove one"))
	}
	backend.OmitsSNI = backend.OmitsSNI && !r.Has(backendServerNameKey)
	backend.ServerName = Value(r, backendServerNameKey, cmp.Or(backend.ServerName, name), urlpath.ParseHost)
	backend.CA = Value(r, backendCASecretKey, backend.CA, func(name string) (string, error) {
		secret := others.Secret(routes.Object{Namespace: namespace, Name: name})
		if secret == nil && opts.SecretsUnknown {
			return "", nil
		} else if secret == nil {
			return "", fmt.Errorf("there is no such Secret in namespace %q, or the gateway may not read it", namespace)
		}
		return SecretCA(secret, opts)
	})
}

// ReadCertificate loads a TLS Secret for hosts, or for the names in it if no
// host is given. A Secret that is unusable only warns: cert-manager fills it in
// once the route exists.
func (a *Annotations) ReadCertificate(
	field string, name routes.Object, hosts []string, others Objects, opts Options,
) []routes.Certificate {
	warn := func(cause string) []routes.Certificate {
		a.Warn("%s is %.200q: %s; until then the default certificate is served", field, name.Name, cause)
		return nil
	}
	secret := others.Secret(name)
	if secret == nil && opts.SecretsUnknown {
		a.Note("%s is %.200q: %v", field, name.Name, ErrNotInInput)
		return nil
	} else if secret == nil {
		return warn(fmt.Sprintf("create that Secret in namespace %q, and let the gateway read it", name.Namespace))
	}
	pair, err := ParsePair(secret, opts)
	if err != nil {
		cause := fmt.Sprintf("%v; put a matching tls.crt and tls.key in it", err)
		pair = others.LastCertificate(name)
		if pair == nil {
			return warn(cause)
		}
		a.Warn("%s is %.200q: %s; until then its last good certificate is served, but not by pods that start later",
			field, name.Name, cause)
	}
	names := pair.Leaf.DNSNames
	if len(hosts) == 0 {
		return []routes.Certificate{{Hosts: names, Secret: name, Pair: pair}}
	}
	certificate := routes.Certificate{Secret: name, Pair: pair}
	for _, host := range hosts {
		isNamed := a.Budget().Spend(16+len(names)/2) && slices.Contains(names, host)
		if isNamed || a.Budget().Spend(TextCost*len(names)) && pair.Leaf.VerifyHostname(host) == nil {
			certificate.Hosts = append(certificate.Hosts, host)
		} else {
			warn(fmt.Sprintf("its certificate is not for %s; issue one that is", host))
		}
	}
	return []routes.Certificate{certificate}
}

// UnreadCA stands for the PEM in an object that a tool does not have. It trusts no one,
// is not taken for the system's roots, and differs from that of any other object.
func UnreadCA(kind string, name routes.Object) string {
	return fmt.Sprintf("%s %q was not read\n", kind, name)
}
