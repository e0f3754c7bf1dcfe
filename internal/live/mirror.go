package live

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/gateway/gateway/internal/metrics/tracing"
	"github.com/gateway/gateway/internal/routes"
)

const (
	maxMirrorBody = 1 << 20
	mirrorTimeout = 10 * time.Second
	// A copy under way is charged copyBytes and its body. One for which there is no room is not sent.
	copyBytes           = 128 << 10
	maxRouteMirrorBytes = 64 * copyBytes
	maxMirrorBytes      = 8 * maxRouteMirrorBytes
)

// A boundedCopy keeps a body for a mirror.
type boundedCopy struct {
	data              []byte
	isWhole, tooLarge bool
}

// CopyBody is told of each piece of the request's body, as the backend gets it.
func (o *Outgoing) CopyBody(piece []byte, isLast bool) {
	c := o.mirrored
	if c == nil {
		return
	}
	c.tooLarge = c.tooLarge || len(c.data)+len(piece) > maxMirrorBody
	if !c.tooLarge {
		c.data, c.isWhole = append(c.data, piece...), isLast
	}
}

// Mirror copies the request to the route's mirrors, which never hold up the client, and are not told who is signed in.
func (o *Outgoing) Mirror(ctx context.Context) {
	for i := range o.parts.Mirrors {
		if to := &o.parts.Mirrors[i]; rand.Float64() >= to.Skipped { //nolint:gosec // only spreads the load
			o.mirror(ctx, to)
		}
	}
}

func (o *Outgoing) mirror(ctx context.Context, to *routes.Mirror) {
	var bodyBytes int64
	if to.WithBody {
		bodyBytes = o.Length
	}
	if bodyBytes < 0 {
		bodyBytes = maxMirrorBody
	}
	if bodyBytes > maxMirrorBody {
		return
	}
	release, hasRoom := o.runner.chargeCopy(o.plan, copyBytes+bodyBytes)
	if !hasRoom {
		o.plan.Series.UpstreamError("mirror_full")
		return
	}
	s := o.newSubrequest(o.request.Method, o.appendAppFields(nil))
	s.Host, s.timeout, s.atEnd = o.values().URL(to.HostHeader), mirrorTimeout, []func(){release}
	s.Callee = tracing.Mirror
	if err := o.aim(ctx, s, &to.Subrequest); err != nil {
		s.Finish()
		o.request.Log(o.runner.Log, slog.LevelDebug, "request not mirrored", slog.String("error", err.Error()))
		return
	}
	send := func() { _, _ = s.send(context.Background()) } // whatever comes of it is discarded
	if bodyBytes == 0 {
		go send()
		return
	}
	o.mirrored = cmp.Or(o.mirrored, &boundedCopy{})
	o.atEnd = append(o.atEnd, func() {
		body := o.mirrored
		if !body.isWhole || s.maxBody > 0 && int64(len(body.data)) > s.maxBody {
			s.Finish()
			return
		}
		s.Body, s.Length = bytes.NewReader(body.data), int64(len(body.data))
		go send()
	})
}

// chargeCopy reports false if there is no room for another copy. One with no body
// always has room while its route has none under way, so no route can stop another's mirror.
func (s *State) chargeCopy(p *Plan, bytes int64) (release func(), hasRoom bool) {
	ofRoute, ofAll := p.mirrorBytes.Add(bytes), s.mirrorBytes.Add(bytes)
	release = func() {
		p.mirrorBytes.Add(-bytes)
		s.mirrorBytes.Add(-bytes)
	}
	if ofRoute > maxRouteMirrorBytes || ofAll > maxMirrorBytes && ofRoute > copyBytes {
		release()
		return nil, false
	}
	return release, true
}
