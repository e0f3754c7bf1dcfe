package oauthclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/request/urlpath"
)

const (
	fetchTimeout = 5 * time.Second
	// documentLifetime is how long a document is used again.
	documentLifetime = 5 * time.Minute
	maxDocuments     = 1000
	maxFetches       = 16
)

// IsDocument reports whether a client ID is the URL of a client ID metadata document.
func IsDocument(id string) bool { return strings.Contains(id, "://") }

// Documents fetches client ID metadata documents, and keeps them for a while.
type Documents struct {
	hosts  Hosts
	client *http.Client
	known  *cache.Cache[string, fetched]
	turns  *semaphore.Weighted
}

type fetched struct {
	Metadata
	at time.Time
}

// NewDocuments trusts the roots, or the system's if they are nil.
func NewDocuments(hosts Hosts, roots *x509.CertPool) *Documents {
	return &Documents{
		hosts: hosts,
		known: cache.New[string, fetched](maxDocuments),
		turns: semaphore.NewWeighted(maxFetches),
		client: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy:                  http.ProxyFromEnvironment,
				TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
				DisableKeepAlives:      true,
				MaxResponseHeaderBytes: MaxMetadataBytes,
			},
		},
	}
}

// Check returns an error for a client ID whose document may not be fetched.
func (d *Documents) Check(id string) error {
	switch u := parseURL(id); {
	case u == nil || u.Scheme != "https" || len(u.Path) < 2 || u.RawQuery != "" || !urlpath.IsPlain(u.Path):
		return errors.New("a client ID that is a URL must be https, with a plain path and no query")
	case !d.hosts.has(u):
		return fmt.Errorf("its host, %s, is not in --oauth-clients", u.Host)
	}
	return nil
}

// Get returns the document of a client.
func (d *Documents) Get(ctx context.Context, id string) (Metadata, error) {
	if err := d.Check(id); err != nil {
		return Metadata{}, err
	}
	if known, found := d.known.Get(id); found && time.Since(known.at) < documentLifetime {
		return known.Metadata, nil
	}
	text, err := d.fetch(ctx, id)
	if err != nil {
		return Metadata{}, fmt.Errorf("its document could not be fetched: %w", err)
	}
	m, err := d.hosts.ParseDocument(id, text)
	if err != nil {
		return Metadata{}, fmt.Errorf("its document cannot be used: %w", err)
	}
	d.known.Set(strings.Clone(id), fetched{m, time.Now()})
	return m, nil
}

func (d *Documents) fetch(ctx context.Context, id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if err := d.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.turns.Release(1)
	asked, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return nil, err
	}
	asked.Header.Set("Accept", "application/json")
	reply, err := d.client.Do(asked)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer was %d, and no redirect is followed", reply.StatusCode)
	}
	return io.ReadAll(io.LimitReader(reply.Body, MaxMetadataBytes+1))
}

// ParseDocument is Parse for a document, which must name its own URL.
func (h Hosts) ParseDocument(id string, text []byte) (Metadata, error) {
	m, err := h.Parse(text)
	if err != nil {
		return m, err
	}
	var document struct {
		ID      string   `json:"client_id"`
		Method  string   `json:"token_endpoint_auth_method"`
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	switch {
	case json.Unmarshal(text, &document) != nil || document.ID != id:
		return m, errors.New("its client_id is not its own URL")
	case document.Method != "" && document.Method != "none" && !slices.Contains(document.Methods, "none"):
		return m, errors.New("its token_endpoint_auth_method is not none, which is the only one that is supported")
	}
	return m, nil
}
