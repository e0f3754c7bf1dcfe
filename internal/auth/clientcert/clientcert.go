// Package clientcert verifies the certificates that clients show.
package clientcert

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/auth/roots"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

const (
	maxRemembered = 10_000
	// recheck bounds how long a certificate counts past its own expiry, or that of its chain.
	recheck = 10 * time.Second
)

// A Verifier remembers the chains that were good, so that each request need not pay for the signatures.
type Verifier struct {
	good *cache.Cache[chainKey, time.Time]
}

type chainKey struct {
	rule *routes.ClientCertificate
	leaf [sha256.Size]byte
}

// NewVerifier returns a Verifier.
func NewVerifier() *Verifier {
	return &Verifier{cache.New[chainKey, time.Time](maxRemembered)}
}

// Verify checks a chain that is not empty, and describes its first certificate even if it fails.
func (v *Verifier) Verify(rule *routes.ClientCertificate, chain []*x509.Certificate) (expand.Certificate, error) {
	leaf := chain[0]
	described := expand.Certificate{
		Result:  "SUCCESS",
		Subject: nameText(leaf.RawSubject),
		Issuer:  nameText(leaf.RawIssuer),
		PEM:     string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})),
	}
	key := chainKey{rule, sha256.Sum256(leaf.Raw)}
	if checked, found := v.good.Get(key); found && time.Since(checked) < recheck {
		return described, nil
	}
	if err := verify(rule, chain); err != nil {
		described.Result = "FAILED:" + err.Error()
		return described, err
	}
	v.good.Set(key, time.Now())
	return described, nil
}

func verify(rule *routes.ClientCertificate, shown []*x509.Certificate) error {
	options := x509.VerifyOptions{
		Roots:         roots.Pool(rule.CA),
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, certificate := range shown[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := shown[0].Verify(options)
	if err != nil {
		return err
	}
	chain := slices.MinFunc(chains, func(a, b []*x509.Certificate) int { return len(a) - len(b) })
	if len(chain)-2 > rule.MaxIntermediates {
		return errors.New("the chain is too long")
	}
	lists, err := ParseRevocations(rule.CRL)
	if err != nil {
		return err
	}
	for _, list := range lists {
		for _, certificate := range chain {
			if err := checkRevocation(list, certificate); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkRevocation(list *x509.RevocationList, certificate *x509.Certificate) error {
	isListed := func(entry x509.RevocationListEntry) bool {
		return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
	}
	switch {
	case !bytes.Equal(list.RawIssuer, certificate.RawIssuer):
	case !list.NextUpdate.IsZero() && time.Now().After(list.NextUpdate):
		return errors.New("the list of revoked certificates has expired")
	case slices.ContainsFunc(list.RevokedCertificateEntries, isListed):
		return errors.New("the certificate has been revoked")
	}
	return nil
}

// ParseRevocations reads the PEM of any number of revocation lists.
func ParseRevocations(text string) ([]*x509.RevocationList, error) {
	var lists []*x509.RevocationList
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if text != "" && lists == nil {
		return nil, errors.New("it is not PEM")
	}
	return lists, nil
}
