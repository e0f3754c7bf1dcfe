package live

import (
	"net/http"
	"strconv"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

// setExpiry replaces what an answer says of how long it may be kept.
func setExpiry(h http.Header, expiry *routes.Expiry, now time.Time) {
	now = now.Truncate(time.Second)
	expires, maxAge := expiryOf(h, expiry, now)
	h.Set("Expires", expires.UTC().Format(http.TimeFormat))
	if maxAge < 0 || expiry.After < 0 {
		h.Set("Cache-Control", "no-cache")
	} else {
		h.Set("Cache-Control", "max-age="+strconv.FormatInt(int64(maxAge/time.Second), 10))
	}
}

func expiryOf(h http.Header, expiry *routes.Expiry, now time.Time) (expires time.Time, maxAge time.Duration) {
	const day = 24 * time.Hour
	expires = now.Add(expiry.After)
	switch expiry.From {
	case routes.AtEpoch:
		expires = time.Unix(1, 0)
	case routes.AtMax: // nginx's values
		return time.Date(2037, time.December, 31, 23, 55, 55, 0, time.UTC), 3650 * day
	case routes.FromMidnight:
		expires = now.Truncate(day).Add(expiry.After)
		if !expires.After(now) {
			expires = expires.Add(day)
		}
	case routes.FromLastModified:
		if modified, err := http.ParseTime(h.Get("Last-Modified")); err == nil && expiry.After != 0 {
			expires = modified.Add(expiry.After)
		}
	case routes.FromNow:
	}
	return expires, expires.Sub(now)
}
