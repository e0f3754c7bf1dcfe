package session

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gateway/gateway/internal/session/audit"
)

// This file holds what a Shared store does with the people's records.

const (
	maxPeople          = 40_000
	maxNamesPerSubject = 20
	// signInPrecision spares a write for each of the tabs that sign in together, and for most renewals.
	signInPrecision = time.Hour
	// PresenceLasts is how long after a gateway's last word a store counts as in use.
	PresenceLasts = 2 * time.Hour
)

var errPeopleUnread = errors.New("the session store has not been read yet")

// Standing implements Store.
func (s *Shared) Standing(session *Session) error {
	if s.people.isBlocked(&session.Identity) {
		return ErrBlocked
	}
	if session.ID != "" {
		return nil
	}
	switch isRevoked, isKnown := s.people.revokes(session); {
	case !isKnown:
		return errPeopleUnread
	case isRevoked:
		return ErrRevoked
	}
	return nil
}

// StandingIn is Standing by a list of records, for a tool. It knows the caller by their name alone.
func StandingIn(records []*Record, id Identity) error {
	known := newPeople()
	known.replace(records)
	if person := known.get(Person{Name: id.Name()}); person != nil {
		id.Subject = person.Subject
	}
	if known.isBlocked(&id) {
		return ErrBlocked
	}
	return nil
}

// Enroll implements Store. It reads the record afresh, so that of two accounts that race for a name, one loses.
func (s *Shared) Enroll(ctx context.Context, id *Identity) error {
	var refusal error
	_, err := EditPerson(ctx, s.Records, Person{Name: id.User}, func(p *Person) (err error) {
		refusal, err = s.bind(ctx, p, id)
		return err
	})
	if refusal != nil || errors.Is(err, errUnchanged) {
		return refusal
	}
	return err
}

// bind is the edit for a sign-in. Even one that it refuses may have taught the record something.
func (s *Shared) bind(ctx context.Context, p *Person, id *Identity) (refusal, err error) {
	switch isFree := p.Subject == ""; {
	case p.Block.Holds() && isFree && p.Block.Subject == "":
		// It was blocked before any account had the name. This one may not escape by a new name.
		p.Block = new(*p.Block)
		p.Block.Subject = id.Subject
		return ErrBlocked, nil
	case p.Block.Holds() || s.people.isBlocked(id):
		return ErrBlocked, errUnchanged
	case !isFree && p.Subject != id.Subject:
		return ErrNameTaken, errUnchanged
	case !isFree && time.Since(p.SignedIn) < signInPrecision:
		return nil, errUnchanged
	case isFree:
		if err := s.checkRoom(ctx, p, id.Subject); err != nil {
			return nil, err
		}
	}
	p.Provider, p.Subject, p.SignedIn = id.Provider, id.Subject, time.Now().UTC()
	return nil, nil
}

// checkRoom holds an account that takes a free name to the limits.
func (s *Shared) checkRoom(ctx context.Context, p *Person, subject string) error {
	names, err := s.scope.NamesOf(ctx, subject)
	if len(names) >= maxNamesPerSubject {
		return fmt.Errorf("the account has had %d user names; free some with gateway users release", len(names))
	}
	if size := s.scope.Size(); size.People >= size.MaxPeople && p.SignedIn.IsZero() {
		return fmt.Errorf("the store holds its limit of %d people; narrow who may sign in", size.MaxPeople)
	}
	return err
}

// hasRecord reports whether a name is known to have one.
func (s *Shared) hasRecord(ctx context.Context, name string) bool {
	who := Person{Name: name}
	if s.people.get(who) != nil {
		return true
	}
	_, err := s.Records.Get(ctx, who.ID())
	return err == nil
}

// enrollAfterRefresh treats a new name as a sign-in, or an account could take a name by changing to it
// later. It also gives a record to someone whose session is older than the records.
func (s *Shared) enrollAfterRefresh(ctx context.Context, old, next *Identity) error {
	isRenamed := next.User != old.User
	if !isRenamed && s.hasRecord(ctx, next.User) {
		return nil
	}
	switch err := s.Enroll(ctx, next); {
	case !isRenamed:
		return nil
	case errors.Is(err, ErrBlocked) || errors.Is(err, ErrNameTaken):
		return fmt.Errorf("%w: %w", ErrEnded, err)
	default:
		return err
	}
}

// revokeJWTs ends those that were issued until a time to the people whom a provider's logout names.
func (s *Shared) revokeJWTs(ctx context.Context, selected Selector, found []*Record, at time.Time) error {
	subject := selected.Subject
	for _, record := range found {
		if state, err := s.open(record); err == nil && subject == "" {
			subject = state.Session.Subject
		}
	}
	if subject == "" {
		return nil
	}
	names, err := s.scope.NamesOf(ctx, subject)
	if err != nil {
		return err
	}
	who := Person{Subject: subject}
	if len(names) > 0 {
		who.Name, who.Provider = names[0].Name, names[0].Provider
	}
	_, err = EditPerson(ctx, s.Records, who, RevokeAt(at))
	return err
}

func (s *Shared) replacePeople(all []*Record) {
	for _, name := range s.people.replace(all) {
		s.Log.Warn("a block is no longer in the store; if that was restored from a backup, block the caller again",
			audit.Unblocked.Attr(), "user", name)
	}
	s.Rechecks.All()
}

// notePerson takes in a change of a person's record, or with nil its removal.
func (s *Shared) notePerson(id string, next *Person) {
	kept := next
	if next != nil && !s.scope.mirrors(next) {
		kept = nil
	}
	former := s.people.set(id, kept)
	// A record that is not mirrored is written with no subject only to release its name.
	hadSubject := former != nil && former.Subject != "" || former == nil && kept == nil
	if former == nil {
		former = &Person{}
	}
	if next == nil {
		next = &Person{Name: former.Name}
	}
	blockChanged := !reflect.DeepEqual(former.Block, next.Block)
	if blockChanged || next.Revoked.After(former.Revoked) {
		s.Rechecks.All()
	}
	switch block := next.Block; {
	case block != nil && (former.Block == nil || !former.Block.Since.Equal(block.Since)):
		until := "never"
		if !block.Until.IsZero() {
			until = block.Until.Format(time.RFC3339)
		}
		s.Log.Info("a caller was blocked", audit.Blocked.Attr(), "user", next.Name, "reason", block.Reason, "ends", until,
			"actor", block.By)
	case block == nil && former.Block.Holds():
		s.Log.Info("a caller was unblocked", audit.Unblocked.Attr(), "user", next.Name)
	case next.Name != "" && next.Subject == "" && hadSubject:
		s.Log.Info("a user name was released", audit.NameReleased.Attr(), "user", next.Name)
	}
}

// tieBlockToAccount is given a session that a command has ended. If it is older than the people's records, the command
// could block only its name. A replica can open it, and add the account, which could else come back under a new name.
func (s *Shared) tieBlockToAccount(record *Record) {
	who := Person{Name: record.User}
	lacksAccount := func(p *Person) bool { return p != nil && p.Block.Holds() && p.Block.Subject == "" }
	if !lacksAccount(s.people.get(who)) {
		return
	}
	state, err := s.open(record)
	if err != nil {
		return
	}
	s.untilDone(func(ctx context.Context) error {
		_, err := EditPerson(ctx, s.Records, who, func(p *Person) error {
			if !lacksAccount(p) {
				return errUnchanged
			}
			p.Block = new(*p.Block)
			p.Block.Subject = state.Session.Subject
			return nil
		})
		if errors.Is(err, errUnchanged) {
			return nil
		}
		return err
	})
}

// announce tells the commands, by Everyone's record, that a gateway heeds what they write here.
func (s *Shared) announce(ctx context.Context) {
	if known := s.people.get(Everyone); known != nil && time.Since(known.SignedIn) < PresenceLasts/2 {
		return
	}
	// After a failure, the next round tries again.
	_, _ = EditPerson(ctx, s.Records, Everyone, notePresence)
}

func notePresence(everyone *Person) error {
	everyone.SignedIn = time.Now().UTC()
	return nil
}

// collectPeople reads each record again first, since it may just have been given a block.
func (s *Shared) collectPeople(ctx context.Context) {
	for _, id := range s.people.expired() {
		record, err := s.Records.Get(ctx, id)
		if err == nil && time.Now().After(record.Expires) {
			err = s.Records.Delete(ctx, id)
		}
		if err != nil {
			return // until the next round
		}
	}
}
