package translate

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file parses Secrets, each once however many routes name it.

const (
	// maxCertifiedNames bounds those of one certificate, which are compared with the hosts of each route that has it.
	maxCertifiedNames = 1000
	// maxKeyBytes has room for RSA with 8,192 bits. The time to check a key grows with the cube of its length.
	maxKeyBytes = 6 << 10
)

// ParsePair reads the certificate and key in a Secret.
func ParsePair(secret *corev1.Secret, opts Options) (*tls.Certificate, error) {
	return ParseOnce(opts.Memo, secret, "pair", func() (*tls.Certificate, error) {
		key := secret.Data[corev1.TLSPrivateKeyKey]
		for block, rest := pem.Decode(key); block != nil; block, rest = pem.Decode(rest) {
			if strings.HasSuffix(block.Type, "PRIVATE KEY") && len(block.Bytes) > maxKeyBytes {
				return nil, errors.New("its key is longer than the limit of 8,192 bits")
			}
		}
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], key)
		if err == nil && len(pair.Leaf.DNSNames) > maxCertifiedNames {
			return nil, fmt.Errorf("its certificate has more than the limit of %d names", maxCertifiedNames)
		}
		return &pair, err
	})
}

// PairText returns a Secret's certificate and key as one PEM.
func PairText(secret *corev1.Secret, opts Options) (string, error) {
	return ParseOnce(opts.Memo, secret, "pair as text", func() (string, error) {
		_, err := ParsePair(secret, opts)
		return string(secret.Data[corev1.TLSCertKey]) + "\n" + string(secret.Data[corev1.TLSPrivateKeyKey]), err
	})
}

// SecretCA returns the PEM of a Secret's CA bundle.
func SecretCA(secret *corev1.Secret, opts Options) (string, error) {
	return ParseOnce(opts.Memo, secret, CAKey, func() (string, error) { return checkCA(string(secret.Data[CAKey])) })
}

// ConfigMapCA returns the PEM of a ConfigMap's CA bundle.
func ConfigMapCA(from *corev1.ConfigMap, opts Options) (string, error) {
	return ParseOnce(opts.Memo, from, CAKey, func() (string, error) { return checkCA(from.Data[CAKey]) })
}

func checkCA(text string) (string, error) {
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
		return "", errors.New("the Secret has no PEM certificate under " + CAKey + "; add the CA's")
	}
	return text, nil
}
