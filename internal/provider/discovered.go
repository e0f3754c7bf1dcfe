package provider

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// discoveryRetry keeps signed-out traffic from hammering an issuer that is down.
	discoveryRetry = time.Second
	// discoveryMaxAge is also how long a key that was withdrawn is still trusted.
	discoveryMaxAge = time.Hour
)

// A discovered is what an issuer says of itself. It is fetched on first use, and again in the background.
type discovered[T any] struct {
	fetch func() (*T, error)

	known    atomic.Pointer[dated[T]]
	fetching singleflight.Group
	// Fetches never overlap, so these need no lock.
	lastTry   time.Time
	lastError error
}

type dated[T any] struct {
	value   *T
	fetched time.Time
}

func (d *discovered[T]) get(ctx context.Context) (*T, error) {
	known := d.known.Load()
	if known != nil && time.Since(known.fetched) < discoveryMaxAge {
		return known.value, nil
	}
	done := d.fetching.DoChan("", func() (any, error) { return nil, d.renew() })
	if known != nil {
		return known.value, nil
	}
	select {
	case result := <-done:
		if result.Err != nil {
			return nil, result.Err
		}
		return d.known.Load().value, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *discovered[T]) renew() error {
	if time.Since(d.lastTry) >= discoveryRetry {
		found, err := d.fetch()
		d.lastError = err
		if err == nil {
			d.known.Store(&dated[T]{found, time.Now()})
		}
		d.lastTry = time.Now()
	}
	return d.lastError
}
