package kube

import (
	"context"
	"errors"
	"sync"
	"time"
)

// An API server that falls silent is noticed within the sum of these.
const (
	beatInterval = 4 * time.Second
	beatTimeout  = 8 * time.Second
)

var errSilent = errors.New("the API server has stopped answering; check the network to it")

// A heartbeat notices an API server that has fallen silent, as in a partition. To a watch,
// that looks like a cluster in which nothing changes. It beats while anything is followed.
type heartbeat struct {
	ask func(context.Context) error
	// hangUp closes all connections to the server, which may have been lost on the way.
	hangUp func()

	mu        sync.Mutex
	followers int
	stop      func()
	spell     *spell
}

// A spell is a time in which the server answers, and the silence after it.
type spell struct {
	silent context.Context // ends when the silence begins
	mute   context.CancelFunc
	over   chan struct{} // closed when the server answers again
}

func newSpell() *spell {
	s := &spell{over: make(chan struct{})}
	s.silent, s.mute = context.WithCancel(context.Background())
	return s
}

// whileAnswering calls follow with a context that also ends when the server falls silent. Then it
// calls silenced, waits for the server, and calls follow again. It returns when ctx ends.
func (h *heartbeat) whileAnswering(ctx context.Context, follow func(context.Context), silenced func(error)) {
	h.join()
	defer h.leave()
	for {
		s := h.current()
		answering, cancel := context.WithCancel(ctx)
		detach := context.AfterFunc(s.silent, cancel)
		follow(answering)
		detach()
		cancel()
		if ctx.Err() != nil {
			return
		}
		silenced(errSilent)
		select {
		case <-s.over:
		case <-ctx.Done():
			return
		}
	}
}

func (h *heartbeat) current() *spell {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.spell
}

func (h *heartbeat) join() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.followers++
	if h.followers == 1 {
		var ctx context.Context
		ctx, h.stop = context.WithCancel(context.Background())
		h.spell = newSpell()
		go h.beat(ctx, h.spell)
	}
}

func (h *heartbeat) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.followers--
	if h.followers == 0 {
		h.stop()
	}
}

func (h *heartbeat) beat(ctx context.Context, s *spell) {
	for pause := beatInterval; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = beatInterval
		switch {
		case h.isSilent(ctx):
			s.mute()
			h.hangUp()
			pause = 0
		case s.silent.Err() != nil:
			s = h.endSilence(ctx, s)
		}
	}
}

// isSilent takes any other failure for an answer, since the watches see that for themselves.
func (h *heartbeat) isSilent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	return h.ask(ctx) != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
}

func (h *heartbeat) endSilence(ctx context.Context, last *spell) *spell {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return last // a later beat may have begun
	}
	h.spell = newSpell()
	close(last.over)
	return h.spell
}
