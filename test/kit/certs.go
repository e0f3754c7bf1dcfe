package kit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"sync"
	"time"
)

// A Certificate is a test certificate with its key.
type Certificate struct {
	PEM, KeyPEM string
	Pair        tls.Certificate
	Pool        *x509.CertPool // holds just this certificate
}

// CA returns the authority that signs every test certificate.
var CA = sync.OnceValue(func() *Certificate {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
})

// Issue returns a server's certificate, with a label as its common name.
func Issue(label string, hosts ...string) *Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: label},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, &CA().Pair)
}

func sign(template *x509.Certificate, issuer *tls.Certificate) *Certificate {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))})
	c := &Certificate{string(certPEM), string(keyPEM), Must(tls.X509KeyPair(certPEM, keyPEM)), x509.NewCertPool()}
	c.Pool.AddCert(c.Pair.Leaf)
	return c
}

// Secure puts TLS with the certificate on a listener.
func (c *Certificate) Secure(listener net.Listener, protocols ...string) net.Listener {
	return tls.NewListener(listener, &tls.Config{
		Certificates: []tls.Certificate{c.Pair},
		NextProtos:   protocols,
		MinVersion:   tls.VersionTLS12,
	})
}

// Flags writes the certificate to a folder, and returns the flags that name it.
func (c *Certificate) Flags(folder string) []string {
	return []string{"--tls-cert", WriteFile(folder, "tls.crt", c.PEM), "--tls-key", WriteFile(folder, "tls.key", c.KeyPEM)}
}

// Secret returns the certificate as the manifest of a TLS Secret.
func (c *Certificate) Secret(namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\ntype: kubernetes.io/tls\n"+
		"metadata: {namespace: %s, name: %s}\nstringData: {tls.crt: %q, tls.key: %q, ca.crt: %q}\n",
		namespace, name, c.PEM, c.KeyPEM, CA().PEM)
}

// Served returns the label of the certificate that an address offers for a name, or the error.
func Served(address, serverName string) string {
	config := &tls.Config{ServerName: serverName, InsecureSkipVerify: true} //nolint:gosec // it only looks
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}
