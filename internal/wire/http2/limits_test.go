package http2

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/test/kit"
)

const tooMuch = "ENHANCE_YOUR_CALM"

func TestFramesThatCarryNothingAreBounded(t *testing.T) {
	for name, send := range map[string]func(*client) error{
		"PING":            func(c *client) error { return c.WritePing(false, [8]byte{}) },
		"SETTINGS":        func(c *client) error { return c.WriteSettings() },
		"PRIORITY":        func(c *client) error { return c.WritePriority(1, h2.PriorityParam{}) },
		"PRIORITY_UPDATE": func(c *client) error { return c.WritePriorityUpdate(1, "u=1") },
		"WINDOW_UPDATE":   func(c *client) error { return c.WriteWindowUpdate(0, 1) },
		"RST_STREAM":      func(c *client) error { return c.WriteRSTStream(3, h2.ErrCodeCancel) },
		"empty DATA":      func(c *client) error { return c.WriteData(1, false, nil) },
		"only padding":    func(c *client) error { return c.WriteDataPadded(1, false, nil, []byte{0}) },
		"unknown":         func(c *client) error { return c.WriteRawFrame(0x77, 0, 0, nil) },
		"a trickle":       func(c *client) error { defer synctest.Wait(); return c.WriteWindowUpdate(5, 1) },
	} {
		talk(t, app, func(t *testing.T, _ *stage, c *client) {
			c.post(1, "/hang")
			c.get(3, "/hang")
			c.get(5, "/large")
			for range freeAtOnce - 10 {
				kit.Check(send(c))
			}
			kit.Equal(t, name+" within the limit ends it", strings.Contains(c.heard(), "goaway"), false)
			for range 50 {
				_ = send(c)
			}
			kit.Contains(t, name+": "+c.heard(), "goaway 5 "+tooMuch+"; closed")
		}, windowOf(0))
	}
}

func TestABusyClientEarnsItsOverheadAndItsResets(t *testing.T) {
	talk(t, app, func(t *testing.T, _ *stage, c *client) {
		for id := uint32(1); id < 4*(freeAtOnce+100); id += 4 {
			c.get(id, "/")
			c.get(id+2, "/hang")
			kit.Check(c.WriteRSTStream(id+2, h2.ErrCodeCancel))
			kit.Check(c.WritePing(false, [8]byte{}))
			kit.Check(c.WriteWindowUpdate(0, 2))
			kit.Omits(t, c.heard(), "goaway")
		}
	})
}

func TestResetsFromEitherSideAreBounded(t *testing.T) {
	for name, reset := range map[string]func(*client, uint32){
		"by the client": func(c *client, id uint32) {
			c.get(id, "/hang")
			_ = c.WriteRSTStream(id, h2.ErrCodeCancel)
		},
		"by a bad frame": func(c *client, id uint32) {
			c.get(id, "/hang")
			_ = c.WriteData(id, false, []byte("after the end"))
		},
		"by a bad header": func(c *client, id uint32) { c.get(id, "/", "upgrade h2c") },
	} {
		talk(t, app, func(t *testing.T, _ *stage, c *client) {
			c.post(1, "/read") // someone else's
			id := uint32(3)
			for ; id < 2*(freeAtOnce-10); id += 2 {
				reset(c, id)
				synctest.Wait()
			}
			kit.Equal(t, name+" within the limit ends it", strings.Contains(c.heard(), "goaway"), false)
			for ; id < 2*(freeAtOnce+10); id += 2 {
				reset(c, id)
			}
			kit.Contains(t, name+": "+c.heard(), fmt.Sprint("goaway ", 2*freeAtOnce+3, " NO_ERROR"))
			kit.Check(c.WriteData(1, true, nil))
			kit.Contains(t, c.heard(), "1 :status=200")
		})
	}
}

func TestStreamsAndTheirHandlersAreBounded(t *testing.T) {
	var running atomic.Int64
	talk(t, func(w http.ResponseWriter, r *http.Request) {
		running.Add(1)
		app(w, r)
	}, func(t *testing.T, _ *stage, c *client) {
		id := uint32(1)
		for range 2 {
			first := id
			for ; id <= first+2*maxStreams; id += 2 {
				c.get(id, "/sleep")
			}
			kit.Equal(t, "one too many", c.heard(), fmt.Sprint(id-2, " reset REFUSED_STREAM"))
			for ; first < id-2; first += 2 {
				kit.Check(c.WriteRSTStream(first, h2.ErrCodeCancel))
			}
		}
		c.get(id, "/")
		kit.Equal(t, "while their handlers run on", c.heard(), fmt.Sprint(id, " reset REFUSED_STREAM"))
		kit.Equal(t, "handlers", running.Load(), maxHandlers)
		time.Sleep(2 * time.Second)
		c.get(id+2, "/")
		kit.Equal(t, "once those have returned", c.heard(), ok(id+2))
	})
}

func TestAHeaderIsBounded(t *testing.T) {
	cookies := func(n int) []string { return slices.Repeat([]string{"cookie " + strings.Repeat("~", 1000)}, n) }
	inFrames := func(c *client, frames int) {
		c.fragments(1, true, append(make([][]byte, frames-1), c.encode(head("GET", "/")...)))
	}
	const closed = "goaway 0 " + tooMuch + "; closed"
	for name, c := range map[string]struct {
		send func(*client)
		want string
	}{
		"60 kB":             {func(c *client) { c.get(1, "/", cookies(60)...) }, ok(1)},
		"10 MB from 10 kB":  {func(c *client) { c.get(1, "/", cookies(10_000)...) }, ":status=431"},
		"one long value":    {func(c *client) { c.get(1, "/", "x "+strings.Repeat("~", 70_000)) }, ":status=431"},
		"names of trailers": {func(c *client) { c.get(1, "/", "trailer "+strings.Repeat("a,", 3000)) }, ":status=431"},
		"no end of bytes": {func(c *client) {
			c.get(1, "/", slices.Repeat([]string{"x " + strings.Repeat("~", 5000)}, 30)...)
		}, closed},
		"an empty first frame": {func(c *client) { inFrames(c, 2) }, ok(1)},
		"the most frames":      {func(c *client) { inFrames(c, maxBlockFrames) }, ok(1)},
		"no end of frames":     {func(c *client) { inFrames(c, maxBlockFrames+1) }, closed},
		"many settings": {func(c *client) {
			_ = c.WriteSettings(slices.Repeat([]h2.Setting{windowOf(1)}, maxSettings+1)...)
		}, closed},
	} {
		talk(t, app, func(t *testing.T, _ *stage, cl *client) {
			c.send(cl)
			kit.Contains(t, name+": "+cl.heard(), c.want)
			time.Sleep(30 * time.Second)
			kit.Equal(t, name+": after the time for a header", cl.heard(), "")
		})
	}
}

func TestAClientThatReadsNoReplyIsNotReadEither(t *testing.T) {
	talk(t, app, func(t *testing.T, _ *stage, c *client) {
		const pings = 3 * maxUnsentReplies
		var taken atomic.Int64
		c.stopReading()
		go func() {
			for range pings {
				_ = c.WritePing(false, [8]byte{})
				taken.Add(1)
			}
		}()
		c.heard()
		kit.Between(t, "pings that were read", taken.Load(), maxUnsentReplies, pings-1)
		c.readOn()
		kit.Equal(t, "replies once it reads", strings.Count(c.heard(), "pong"), pings-1)
	})
}

func TestAStreamIsPaidForBeforeItsHeaderIsBuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memory, headerBytes = 64 << 20, 60_000
		var built atomic.Int64
		s := newStage(t, func(w http.ResponseWriter, r *http.Request) {
			built.Add(int64(len(r.Header.Get("Cookie"))))
			app(w, r)
		}, budget.Limits{Memory: memory})
		c := s.dial()
		for i := range uint32(maxStreams) {
			c.get(2*i+1, "/hang", slices.Repeat([]string{"cookie " + strings.Repeat("~", 1000)}, headerBytes/1000)...)
		}
		kit.Equal(t, "the flood", c.heard(), "closed")
		kit.Between(t, "bytes of headers built", built.Load(), headerBytes, memory/8)

		other := s.dial()
		other.get(1, "/")
		kit.Equal(t, "another client", other.heard(), ok(1))
	})
}

func TestAllThatAClientMakesUsKeepIsCharged(t *testing.T) {
	long := strings.Repeat("~", 50_000)
	for name, c := range map[string]struct {
		send  func(*client)
		bytes int
	}{
		"a method":             {func(c *client) { c.headers(3, true, head(long[:15_000], "/hang")...) }, 30_000},
		"the decoder's buffer": {func(c *client) { c.get(3, "/", "x "+long) }, len(long)},
		"an unfinished header": {func(c *client) {
			_ = c.WriteHeaders(h2.HeadersFrameParam{StreamID: 3, BlockFragment: c.encode("x " + long)[:maxFrameBytes]})
		}, maxFrameBytes},
		"a trailer": {func(c *client) { c.headers(1, true, "x "+long[:4000]) }, 4000},
	} {
		talk(t, app, func(t *testing.T, s *stage, cl *client) {
			cl.post(1, "/hang")
			cl.heard()
			before := s.held()
			c.send(cl)
			cl.heard()
			kit.Between(t, "bytes charged for "+name, s.held()-before, c.bytes, 4*c.bytes)
		})
	}
}

func TestAConnectionIsNotIdleUntilItsLastAnswerHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, app, budget.Limits{Connections: 1})
		c := s.dial()
		c.stopReading()
		c.post(1, "/read")
		kit.Check(c.WritePing(false, [8]byte{}))
		c.heard()
		kit.Check(c.WriteData(1, true, nil))
		time.Sleep(2 * time.Second)
		isNewcomerTaken := func() bool { return s.budget.Open(false, budgeted{func() {}}) != nil }
		kit.Equal(t, "a newcomer takes its place", isNewcomerTaken(), false)
		c.readOn()
		kit.Contains(t, c.heard(), ":status=200")
		kit.Equal(t, "once it has read", isNewcomerTaken(), true)
	})
}
