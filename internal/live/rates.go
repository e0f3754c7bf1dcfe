package live

import (
	"context"

	"github.com/gateway/gateway/internal/live/limit"
)

// ShareRateLimits is limit.Counts.Share for all routes.
func (s *State) ShareRateLimits(buckets limit.Buckets, report func(error)) (run func(context.Context)) {
	return s.counts.Share(buckets, report)
}
