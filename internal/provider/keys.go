package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"golang.org/x/time/rate"
)

// A keyCache sits under go-oidc's key set, which fetches anew for every token
// that it cannot verify. When the limit is spent or the provider is down, it
// answers with the last good keys.
type keyCache struct {
	next  http.RoundTripper
	limit *rate.Limiter

	fetching sync.Mutex
	last     atomic.Pointer[keyDocument]
	failing  atomic.Bool // the last fetch failed
}

type keyDocument struct {
	body []byte
	keys []claims
}

// newThrottledKeys returns a cache for the tokens that anyone may send.
func newThrottledKeys(next http.RoundTripper) *keyCache {
	return &keyCache{next: next, limit: rate.NewLimiter(rate.Every(5*time.Second), 3)}
}

// context makes go-oidc fetch through the cache.
func (k *keyCache) context() context.Context {
	return oidc.ClientContext(context.Background(), newClient(k))
}

func (k *keyCache) RoundTrip(request *http.Request) (*http.Response, error) {
	k.fetching.Lock()
	defer k.fetching.Unlock()
	err := errors.New("the provider's keys could not be fetched a moment ago")
	if k.limit.Allow() {
		var fetched *keyDocument
		fetched, err = k.fetch(request)
		if err == nil {
			k.last.Store(fetched)
		}
		k.failing.Store(err != nil)
	}
	last := k.last.Load()
	if last == nil {
		return nil, err
	}
	body := io.NopCloser(bytes.NewReader(last.body))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}, nil
}

func (k *keyCache) fetch(request *http.Request) (*keyDocument, error) {
	reply, err := (&http.Client{Transport: k.next}).Do(request) //nolint:gosec // the provider's metadata names the URL
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	document := &keyDocument{body: body}
	err = json.Unmarshal(object(body).find("keys"), &document.keys)
	if err != nil || reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d, with no keys", request.URL, reply.StatusCode)
	}
	return document, nil
}

// cannotJudge reports whether a JWT may be signed by a key that the last fetch failed to bring.
func (k *keyCache) cannotJudge(token string) bool {
	if !k.failing.Load() {
		return false
	}
	header := unverified(token, jwtHeader)
	last := k.last.Load()
	if header == nil || last == nil {
		return header != nil
	}
	id := text(header["kid"])
	return id != "" && !slices.ContainsFunc(last.keys, func(key claims) bool { return text(key["kid"]) == id })
}
