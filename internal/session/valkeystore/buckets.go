package valkeystore

import (
	"context"
	_ "embed"
	"time"

	"github.com/gomodule/redigo/redis"
)

// maxBuckets bounds what a flood of callers takes of the memory that sessions need too.
const maxBuckets = 200_000

//go:embed buckets.lua
var bucketsSource string

var bucketsScript = redis.NewScript(0, bucketsSource)

// Buckets are token buckets that all replicas share. They have connections of their own,
// so that a flood of requests holds up no sign-out.
type Buckets struct{ *client }

// NewBuckets makes no connection yet.
func NewBuckets(server Server) *Buckets { return &Buckets{newClient(server)} }

// Take takes a token from the bucket of a name. If that is empty, it returns how long to wait.
func (b *Buckets) Take(ctx context.Context, name string, perSecond float64, burst int) (time.Duration, error) {
	wait, err := redis.Int64(b.run(ctx, bucketsScript, term("bucket", name), 1e6/perSecond, burst, maxBuckets))
	return time.Duration(wait) * time.Microsecond, err
}
