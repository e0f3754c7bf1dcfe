package upstream

import (
	"errors"
)

// MayHaveArrived reports whether a backend may have got a request for which RoundTrip failed with err.
func (r *Request) MayHaveArrived(err error) bool {
	_, unreached := errors.AsType[*DialError](err)
	// The error is that of the last attempt, and these requests can be sent more than once.
	isRepeated := r.replayable() || r.Retry != nil && r.Body == nil
	return isRepeated || !unreached && !errors.Is(err, ErrNoEndpoints)
}
