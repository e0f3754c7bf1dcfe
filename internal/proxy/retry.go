package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
)

var errAttemptTimeout = errors.New("no response headers within the limit for one attempt")

// roundTripAgain repeats a request as often as its route allows, and returns what came of the last attempt.
func (x *exchange) roundTripAgain(retry *routes.Retry) (*upstream.Response, error) {
	x.out.CallerRetries = true
	for left := retry.Attempts; ; left-- {
		response, err := x.attempt(retry.Timeout)
		failed := err != nil && shedReason(err) == "" || err == nil && slices.Contains(retry.Statuses, response.Status)
		if !failed || left == 0 || x.out.Body != nil || x.ctx.Err() != nil {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
		select {
		case <-time.After(retry.Backoff):
		case <-x.ctx.Done():
			return nil, x.ctx.Err()
		}
	}
}

func (x *exchange) attempt(timeout time.Duration) (*upstream.Response, error) {
	if timeout == 0 {
		return x.target.Pool.RoundTrip(x.ctx, &x.out)
	}
	ctx, cancel := context.WithCancelCause(x.ctx) // which ends with the exchange
	timer := time.AfterFunc(timeout, func() { cancel(upstream.ErrNoAnswer) })
	response, err := x.target.Pool.RoundTrip(ctx, &x.out)
	if timer.Stop() {
		return response, err
	}
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, errAttemptTimeout
}
