package upstream

import (
	"slices"
	"time"
)

// This file keeps an endpoint's idle HTTP/1.1 connections.

const (
	maxIdleConns = 512 // for each endpoint
	shelfSize    = 32  // of those
	maxIdleTime  = time.Minute
	// sweepInterval is how often idle connections are looked at, for having expired or been closed.
	sweepInterval = 2 * time.Second
)

// takeIdle returns a pooled connection, or nil.
func (e *endpoint) takeIdle() *conn {
	for i := range e.shelf {
		if c := e.shelf[i].Load(); c != nil && e.shelf[i].CompareAndSwap(c, nil) {
			return c
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	last := len(e.idle) - 1
	if last < 0 {
		return nil
	}
	c := e.idle[last]
	e.idle = slices.Delete(e.idle, last, last+1)
	return c
}

func (e *endpoint) putIdle(c *conn) {
	if e.balancer.Budget.DescriptorsAreScarce() {
		c.close()
		return
	}
	isShelved := e.shelve(c)
	if isShelved && e.isSwept.Load() { // read last, so a sweep that clears it then finds the connection
		return
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if !isShelved {
		e.keep(c)
	}
	if !e.isSwept.Load() {
		e.clearShelf()
		e.sweepLater()
	}
}

func (e *endpoint) shelve(c *conn) (hadRoom bool) {
	for i := range e.shelf {
		if e.shelf[i].Load() == nil && e.shelf[i].CompareAndSwap(nil, c) {
			return true
		}
	}
	return false
}

// clearShelf moves what is there to the list. The first places are used most, so theirs go last.
func (e *endpoint) clearShelf() {
	for i := shelfSize - 1; i >= 0; i-- {
		if c := e.shelf[i].Swap(nil); c != nil {
			e.keep(c)
		}
	}
}

func (e *endpoint) keep(c *conn) {
	if e.retired || len(e.idle) >= maxIdleConns-shelfSize {
		c.close()
		return
	}
	e.idle = append(e.idle, c)
}

// sweepLater sets the timer only while there are connections to close, so that an unused endpoint costs nothing.
func (e *endpoint) sweepLater() {
	if e.sweeper != nil {
		e.sweeper.Stop()
		e.sweeper = nil
	}
	// A retired endpoint's HTTP/2 connections that are busy now would else stay for maxIdleTime.
	isDraining := e.retired && e.http2 != nil && e.sockets.Load() > 0
	if len(e.idle) > 0 || isDraining {
		e.sweeper = time.AfterFunc(sweepInterval, e.sweep)
	}
	e.isSwept.Store(len(e.idle) > 0)
}

// sweep closes the idle connections that cannot be used.
func (e *endpoint) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isSwept.Store(false)
	e.clearShelf()
	e.idle = slices.DeleteFunc(e.idle, func(c *conn) bool {
		if !e.retired && !e.balancer.Budget.DescriptorsAreScarce() && c.usable() {
			return false
		}
		c.close()
		return true
	})
	if e.retired && e.http2 != nil {
		e.http2.CloseIdleConnections()
	}
	e.sweepLater()
}
