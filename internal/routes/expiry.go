package routes

import "time"

// An Expiry sets Expires and Cache-Control on the answers that IsSuccess names, as nginx's expires does.
type Expiry struct {
	From  ExpiryBase
	After time.Duration // may be negative
}

// An ExpiryBase is what an Expiry counts from.
type ExpiryBase uint8

// The bases. The last two are fixed dates, and take no After.
const (
	FromNow          ExpiryBase = iota
	FromLastModified            // or from now, if the answer has none
	FromMidnight                // in UTC, of today or else of tomorrow
	AtEpoch
	AtMax
)
