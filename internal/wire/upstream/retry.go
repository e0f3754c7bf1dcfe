package upstream

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// requestsPerRetry is how many requests pay for one retry that was in vain.
	requestsPerRetry = 10
	// maxUnpaidRetries is how many may be in vain before any is paid for.
	maxUnpaidRetries = 10
)

// A retryBudget keeps an app that fails everywhere from being hit harder. A retry that helps is free.
type retryBudget struct{ debt atomic.Int32 }

func (r *retryBudget) allows() bool { return r.debt.Load() < maxUnpaidRetries*requestsPerRetry }
func (r *retryBudget) spend()       { r.debt.Add(requestsPerRetry) }

func (r *retryBudget) earn() {
	if r.debt.Load() > 0 {
		r.debt.Add(-1)
	}
}

// retry sends a request that one endpoint could not serve to another, and returns the better answer.
func (b *balancer) retry(ctx context.Context, request *Request, from *endpoint, first *Response) (*Response, error) {
	e := anotherThan(from, b.all())
	if e == nil {
		return first, nil
	}
	if !b.retries.allows() {
		b.Metrics.Retry("over_budget")
		return first, nil
	}
	e.countCrossing(nil)
	second, err := b.send(ctx, e, request)
	if err == nil && !cannotServe(second.Status) {
		b.Metrics.Retry("ok")
	} else {
		b.Metrics.Retry("failed")
		b.retries.spend()
	}
	if err != nil && ctx.Err() == nil {
		return first, nil
	}
	_ = first.Body.Close()
	return second, err
}

// RoundTrip sends a request, as often as its Retry allows, and returns what came of the last attempt.
func (p *Pool) RoundTrip(ctx context.Context, request *Request) (*Response, error) {
	retry := request.Retry
	if retry == nil {
		return p.roundTrip(ctx, request)
	}
	for left := retry.Attempts; ; left-- {
		response, err := p.roundTripWithin(ctx, request, retry.Timeout)
		isShed := errors.Is(err, ErrMaxRequests) || errors.Is(err, ErrNoDescriptor)
		failed := err != nil && !isShed || err == nil && slices.Contains(retry.Statuses, response.Status)
		if !failed || left == 0 || request.Body != nil || ctx.Err() != nil {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
		select {
		case <-time.After(retry.Backoff):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Pool) roundTripWithin(ctx context.Context, request *Request, timeout time.Duration) (*Response, error) {
	if timeout == 0 {
		return p.roundTrip(ctx, request)
	}
	ctx, cancel := context.WithCancelCause(ctx) // which ends with the caller's
	timer := time.AfterFunc(timeout, func() { cancel(ErrNoAnswer) })
	response, err := p.roundTrip(ctx, request)
	if timer.Stop() {
		return response, err
	}
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, ErrAttemptTimeout
}
