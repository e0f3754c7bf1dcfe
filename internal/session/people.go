package session

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// people is this replica's copy of the people's records. Only the store's watch writes to it, so it is always in order.
type people struct {
	// blocks is what each request asks, with no lock. It is nil while there are none.
	blocks atomic.Pointer[blockIndex]

	mu        sync.RWMutex
	isLoaded  bool
	byID      map[string]*Person
	byName    map[string]*Person
	bySubject map[string][]*Person // under "", only Everyone's record
	blocked   map[string]*Person   // by name
}

type blockIndex struct{ byName, bySubject map[string][]*Block }

func newPeople() *people {
	return &people{
		byID:      map[string]*Person{},
		byName:    map[string]*Person{},
		bySubject: map[string][]*Person{},
		blocked:   map[string]*Person{},
	}
}

// set takes in a record, or with nil its removal. It returns the former one, or nil.
func (p *people) set(id string, next *Person) (former *Person) {
	p.mu.Lock()
	defer p.mu.Unlock()
	former = p.setLocked(id, next)
	if !reflect.DeepEqual(blockOf(former), blockOf(next)) {
		p.indexBlocks()
	}
	return former
}

func blockOf(p *Person) *Block {
	if p == nil {
		return nil
	}
	return p.Block
}

func (p *people) setLocked(id string, next *Person) (former *Person) {
	if former = p.byID[id]; former != nil {
		delete(p.byID, id)
		delete(p.byName, former.Name)
		delete(p.blocked, former.Name)
		others := slices.DeleteFunc(p.bySubject[former.Subject], func(other *Person) bool { return other == former })
		p.bySubject[former.Subject] = others
		if len(others) == 0 {
			delete(p.bySubject, former.Subject)
		}
	}
	if next == nil {
		return former
	}
	p.byID[id] = next
	if next.Name != "" {
		p.byName[next.Name] = next
	}
	if next.Name == "" || next.Subject != "" {
		p.bySubject[next.Subject] = append(p.bySubject[next.Subject], next)
	}
	if next.Block != nil {
		p.blocked[next.Name] = next
	}
	return former
}

// replace takes in a full list. It returns the names whose blocks that lifts.
func (p *people) replace(all []*Record) (lifted []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	blocked := maps.Clone(p.blocked)
	for id := range p.byID {
		p.setLocked(id, nil)
	}
	for _, record := range all {
		p.setLocked(record.ID, record.Person)
	}
	p.indexBlocks()
	p.isLoaded = true
	for name, former := range blocked {
		if former.Block.Holds() && p.blocked[name] == nil {
			lifted = append(lifted, name)
		}
	}
	return lifted
}

func (p *people) indexBlocks() {
	if len(p.blocked) == 0 {
		p.blocks.Store(nil)
		return
	}
	index := &blockIndex{map[string][]*Block{}, map[string][]*Block{}}
	for name, person := range p.blocked {
		block := person.Block
		index.byName[name] = append(index.byName[name], block)
		if block.Subject != "" {
			index.bySubject[block.Subject] = append(index.bySubject[block.Subject], block)
		}
	}
	p.blocks.Store(index)
}

func (p *people) isBlocked(id *Identity) bool {
	index := p.blocks.Load()
	return index != nil && (slices.ContainsFunc(index.byName[id.Name()], (*Block).Holds) ||
		slices.ContainsFunc(index.bySubject[id.Subject], (*Block).Holds))
}

// revokes reports whether a JWT was issued before a revocation of its name, its subject, or all people.
// One that does not say when it was issued counts as old.
func (p *people) revokes(jwt *Session) (isRevoked, isKnown bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	revokes := func(person *Person) bool {
		return person != nil && !person.Revoked.IsZero() && !jwt.Created.After(person.Revoked)
	}
	isRevoked = revokes(p.byName[jwt.Name()]) || jwt.Machine == "" &&
		(slices.ContainsFunc(p.bySubject[jwt.Subject], revokes) || slices.ContainsFunc(p.bySubject[""], revokes))
	return isRevoked, p.isLoaded
}

// get returns the record that who picks, or nil.
func (p *people) get(who Person) *Person {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.byID[who.ID()]
}

func (p *people) count() int {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.byID)
}

func (p *people) withSubject(subject string) []*Person {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Clone(p.bySubject[subject])
}

// expired returns the IDs of the records whose time is up.
func (p *people) expired() []string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	now := time.Now()
	return slices.DeleteFunc(slices.Collect(maps.Keys(p.byID)), func(id string) bool {
		return now.Before(p.byID[id].expires())
	})
}
