package server

import (
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/urlpath"
)

func (g *gateway) tlsConfig() (*tls.Config, error) {
	var files atomic.Pointer[[]*tls.Certificate]
	err := g.keepLoaded(func() error {
		pairs := make([]*tls.Certificate, len(g.flags.TLSCert))
		for i, path := range g.flags.TLSCert {
			pair, err := loadPair(path, g.flags.TLSKey[i])
			if err != nil {
				return fmt.Errorf("--tls-cert %s, --tls-key %s: %w; give a PEM certificate and its key",
					path, g.flags.TLSKey[i], err)
			}
			pairs[i] = &pair
			g.metrics.SetFileCertificate(path, pair.Leaf.NotAfter)
		}
		files.Store(&pairs)
		return nil
	}, slices.Concat(g.flags.TLSCert, g.flags.TLSKey)...)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			name, _, _ := urlpath.SplitHost(hello.ServerName)
			return g.certificate(name, *files.Load())
		},
	}, err
}

func loadPair(certificatePath, keyPath string) (tls.Certificate, error) {
	certificate, err := livefile.ReadText(certificatePath, config.MaxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := livefile.ReadText(keyPath, config.MaxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(certificate), []byte(key))
}

// certificate prefers a Secret's to a file's, except on the home host, which
// every tenant shares and none may spoil.
func (g *gateway) certificate(name string, files []*tls.Certificate) (*tls.Certificate, error) {
	covering := slices.IndexFunc(files, func(pair *tls.Certificate) bool { return pair.Leaf.VerifyHostname(name) == nil })
	if table := g.live.Table(); table != nil && (covering < 0 || name != g.home.Hostname()) {
		if pair := table.Certificate(name); pair != nil {
			return pair, nil
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no certificate for %q; set gateway/tls-secret, an Ingress's tls, or --tls-cert", name)
	}
	return files[max(covering, 0)], nil
}
