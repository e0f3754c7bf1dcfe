package kit

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// NginxKeys puts ingress-nginx's prefix on the annotations that have none.
func NginxKeys(lines ...string) []string {
	named := make([]string, len(lines))
	for i, line := range lines {
		named[i] = line
		if key, _, _ := strings.Cut(line, ":"); !strings.Contains(key, "/") {
			named[i] = NginxPrefix + line
		}
	}
	return named
}

// NginxIngress is Ingress with ingress-nginx's annotations. The paths are separated by
// spaces, and one that begins with "=" is exact.
func NginxIngress(object, host, paths string, annotations ...string) string {
	manifest := Ingress(object, host, strings.Fields(paths), NginxKeys(annotations...)...)
	return exactPath.ReplaceAllString(manifest, `path: "$1", pathType: Exact`)
}

var exactPath = regexp.MustCompile(`path: "=([^"]*)", pathType: Prefix`)

// Secret returns the manifest of a Secret, given its keys and values in turn.
func Secret(object string, entries ...string) string {
	return dataObject("Secret", "stringData", object, entries)
}

// ConfigMap is the like for a ConfigMap.
func ConfigMap(object string, entries ...string) string {
	return dataObject("ConfigMap", "data", object, entries)
}

func dataObject(kind, field, object string, entries []string) string {
	namespace, name := Split(object)
	data := map[string]string{}
	for pair := range slices.Chunk(entries, 2) {
		data[pair[0]] = pair[1]
	}
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {namespace: %s, name: %s}\n%s: %s\n",
		kind, namespace, name, field, Must(json.Marshal(data)))
}

// NewCA returns an authority of its own, or one below another if that is given.
func NewCA(name string, parent *Certificate) *Certificate {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	if parent == nil {
		return sign(template, nil)
	}
	return sign(template, &parent.Pair)
}

// IssueClient returns a client's certificate, with the authority's own after it.
func (c *Certificate) IssueClient(name string) *Certificate {
	issued := sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: []string{"Test"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &c.Pair)
	issued.Pair.Certificate = append(issued.Pair.Certificate, c.Pair.Certificate...)
	return issued
}

// Revoke returns the PEM of a list that revokes a certificate.
func (c *Certificate) Revoke(other *Certificate) string {
	list := Must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:     big.NewInt(1),
		NextUpdate: time.Now().Add(time.Hour),
		RevokedCertificateEntries: []x509.RevocationListEntry{
			{SerialNumber: other.Pair.Leaf.SerialNumber, RevocationTime: time.Now()},
		},
	}, c.Pair.Leaf, c.Pair.PrivateKey.(crypto.Signer)))
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list}))
}

// TLS returns the browser's TLS settings, to be changed before its first request.
func (b *Browser) TLS() *tls.Config { return b.Client.Transport.(*http.Transport).TLSClientConfig }

// Has fails the test unless the reply has each "Name: value". An empty value stands for no such header.
func (r Reply) Has(lines ...string) Reply {
	r.t.Helper()
	wantHeader(r.t, "the reply to "+r.URL, r.Header, lines)
	return r
}

// Passed is Has for the header that an Echo backend saw.
func (r Reply) Passed(lines ...string) Reply {
	r.t.Helper()
	wantHeader(r.t, "the backend of "+r.URL, r.Seen().Header, lines)
	return r
}

func wantHeader(t testing.TB, what string, header http.Header, lines []string) {
	t.Helper()
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		Equal(t, name+" at "+what, strings.Join(header.Values(name), " | "), strings.TrimSpace(value))
	}
}

// Redirects fails the test unless the reply has the status and the Location.
func (r Reply) Redirects(status int, location string) Reply {
	r.t.Helper()
	return r.Want(status).Has("Location: " + location)
}
