package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// A side is one of the stores of a move.
type side int

const (
	fromSide side = iota
	toSide
)

// A merger makes one run of changes out of those of both stores. Either may lag behind
// the other, so where a change does not say where its record lives, the merger asks.
type merger struct {
	*Moving
	ctx context.Context
	out Changes

	mu       sync.Mutex
	isListed [2]bool
	errs     [2]error
	homes    map[string]side // nil until both stores have been listed
}

// Follow implements Records.
func (m *Moving) Follow(ctx context.Context, to Changes) {
	g := &merger{Moving: m, ctx: ctx, out: to}
	var following sync.WaitGroup
	following.Go(func() { m.From.Follow(ctx, g.changesOf(fromSide, g.putInFrom, g.leftFrom)) })
	m.To.Follow(ctx, g.changesOf(toSide, g.putInTo, g.leftTo))
	following.Wait()
}

func (g *merger) changesOf(store side, put func(*Record) error, remove func(string) error) Changes {
	return Changes{
		Replace: func([]*Record) { g.apply(func() error { return g.list(store) }) },
		Put:     func(record *Record) { g.applyIfListed(func() error { return put(record) }) },
		Delete:  func(id string) { g.applyIfListed(func() error { return remove(id) }) },
		State: func(err error) {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.errs[store] = err
			g.out.State(cmp.Or(g.errs[:]...))
		},
	}
}

// apply repeats a step until it succeeds. Meanwhile, changes are being missed.
func (g *merger) apply(step func() error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := step()
	if err == nil {
		return
	}
	for ; err != nil && g.ctx.Err() == nil; err = step() {
		g.out.State(err)
		sleep(g.ctx, storeRetry)
	}
	g.out.State(cmp.Or(g.errs[:]...))
}

func (g *merger) applyIfListed(step func() error) {
	g.apply(func() error {
		if g.homes == nil {
			return nil // the first list will have it
		}
		return step()
	})
}

// list reads both stores again, since only lists that are made in Find's order miss no record.
func (g *merger) list(store side) error {
	g.isListed[store] = true
	if !g.isListed[fromSide] || !g.isListed[toSide] {
		return nil
	}
	all, err := g.Find(g.ctx, Selector{})
	if err != nil {
		return err
	}
	g.homes = make(map[string]side, len(all))
	for _, record := range all {
		g.homes[record.ID] = fromSide
		if isMoved(record) {
			g.homes[record.ID] = toSide
		}
	}
	g.out.Replace(all)
	return nil
}

func (g *merger) livesIn(store side, id string) bool {
	home, isKnown := g.homes[id]
	return isKnown && home == store
}

func (g *merger) putInFrom(record *Record) error {
	if isBlank(record) {
		return g.leftFrom(record.ID)
	}
	g.homes[record.ID] = fromSide
	g.out.Put(record)
	return nil
}

// leftFrom finds out whether the record has moved or ended.
func (g *merger) leftFrom(id string) error {
	if g.livesIn(toSide, id) {
		return nil
	}
	record, err := getFilled(g.ctx, g.To, id)
	switch {
	case err == nil:
		g.arrived(record)
	case errors.Is(err, ErrEnded):
		g.ended(id)
	default:
		return err
	}
	return nil
}

func (g *merger) putInTo(record *Record) error {
	if isBlank(record) || g.livesIn(fromSide, record.ID) {
		return nil
	}
	if !g.livesIn(toSide, record.ID) {
		if _, err := getFilled(g.ctx, g.From, record.ID); !errors.Is(err, ErrEnded) {
			return err // with none, this is only a copy so far
		}
	}
	g.arrived(record)
	return nil
}

func (g *merger) leftTo(id string) error {
	if !g.livesIn(fromSide, id) {
		g.ended(id)
	}
	return nil
}

func (g *merger) arrived(record *Record) {
	g.homes[record.ID] = toSide
	record, _ = markMoved(record, nil)
	g.out.Put(record)
}

func (g *merger) ended(id string) {
	delete(g.homes, id)
	g.out.Delete(id)
}
