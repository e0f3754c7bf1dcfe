package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// Users is the commands that work on the people's records in a shared store. They need no cookie secret.
type Users struct {
	List    listUsers   `cmd:"" help:"List the people, with their provider, last sign-in and state."`
	Block   blockUser   `cmd:"" help:"End and refuse all of a person's or a machine's access."`
	Unblock unblockUser `cmd:"" help:"Lift a block."`
	Release releaseUser `cmd:"" help:"Let a new account take a user name."`
}

// SharedStore is a Store that the server must be using, or an edit of it would do nothing.
type SharedStore struct{ Store }

// noUser selects no session.
const noUser = "\x00"

const needsSharedStore = "this command needs a shared store, and the cookie store keeps no record of people; " +
	"run the gateway with --session-store kubernetes or valkey"

// open reads a user's sessions, or with "" all people.
func (s *SharedStore) open(ctx context.Context, user string) (*stored, error) {
	if s.SessionStore == config.CookieStore {
		return nil, errors.New(needsSharedStore)
	}
	store, err := (&Selection{s.Store, cmp.Or(user, noUser)}).find(ctx)
	if err == nil && user == "" {
		err = store.readPeople(ctx)
	}
	switch {
	case errors.Is(err, kube.ErrNoSessions), errors.Is(err, kube.ErrNoCluster):
		return nil, fmt.Errorf("%w: %s", err, needsSharedStore)
	case err == nil && !store.isInUse:
		return nil, fmt.Errorf("no gateway keeps its sessions in %s, so check %s; %s",
			store.place, store.placeFlag, needsSharedStore)
	}
	return store, err
}

// person returns the zero Person for a name that has no record.
func (s *stored) person(name string) session.Person {
	for _, record := range s.people {
		if record.Person.Name == name {
			return *record.Person
		}
	}
	return session.Person{}
}

type listUsers struct {
	SharedStore
	Output
}

type listedUser struct {
	Name     string    `json:"name"`
	Provider string    `json:"provider,omitempty"`
	SignedIn time.Time `json:"lastSignIn,omitzero"`
	State    string    `json:"state"`
	Until    time.Time `json:"blockedUntil,omitzero"`
	Reason   string    `json:"reason,omitempty"`
}

func describePerson(p *session.Person, blocks []*session.Block) listedUser {
	item := listedUser{Name: p.Name, SignedIn: p.SignedIn, State: "active"}
	if !p.SignedIn.IsZero() {
		item.Provider = cmp.Or(p.Provider, routes.DefaultProvider)
	}
	holds := func(b *session.Block) bool { return b == p.Block || b.Subject != "" && b.Subject == p.Subject }
	switch at := slices.IndexFunc(blocks, holds); {
	case at >= 0:
		item.State, item.Until, item.Reason = "blocked", blocks[at].Until, blocks[at].Reason
	case p.SignedIn.IsZero():
		item.State = "unknown"
	case p.Subject == "":
		item.State = "released"
	}
	return item
}

func (u listedUser) row() []string {
	signedIn, state := "-", u.State
	if !u.SignedIn.IsZero() {
		signedIn = u.SignedIn.Format(time.RFC3339)
	}
	if !u.Until.IsZero() {
		state += " until " + u.Until.Format(time.RFC3339)
	}
	return []string{u.Name, cmp.Or(u.Provider, "-"), signedIn, state, u.Reason}
}

func (c *listUsers) Run(ctx context.Context, out io.Writer) error {
	store, err := c.open(ctx, "")
	if err != nil {
		return err
	}
	var blocks []*session.Block
	for _, record := range store.people {
		if record.Person.Block.Holds() {
			blocks = append(blocks, record.Person.Block)
		}
	}
	items := []listedUser{}
	for _, record := range store.people {
		if record.Person.Name != "" {
			items = append(items, describePerson(record.Person, blocks))
		}
	}
	slices.SortFunc(items, func(a, b listedUser) int { return strings.Compare(a.Name, b.Name) })
	if c.Output.Output == "json" {
		return WriteJSON(out, items)
	}
	rows := [][]string{{"USER", "PROVIDER", "LAST SIGN-IN", "STATE", "REASON"}}
	for _, item := range items {
		rows = append(rows, item.row())
	}
	if len(items) == 0 {
		rows = [][]string{{"No people in " + store.place + "."}}
	}
	return writeTable(out, rows)
}

const maxNameBytes, maxReasonBytes = 1100, 500

type blockUser struct {
	Name   string        `arg:"" help:"A user as 'gateway users list' names them, or a machine as ISSUER:SUBJECT."`
	Reason string        `env:"-" placeholder:"TEXT" help:"For the audit trail and the list. The person does not see it."`
	For    time.Duration `env:"-" placeholder:"24h" help:"Lift the block after this long. Default: never."`
	SharedStore

	actor string
}

func (c *blockUser) Run(ctx context.Context, out io.Writer) error {
	c.Name = strings.TrimSpace(c.Name)
	switch {
	case c.Name == "" || len(c.Name) > maxNameBytes || strings.HasSuffix(c.Name, "*"):
		return fmt.Errorf("the name is %.100q: write one user or machine in full; see 'gateway users list'", c.Name)
	case c.For < 0:
		return errors.New("--for is negative; write a duration such as 24h")
	case len(c.Reason) > maxReasonBytes:
		return fmt.Errorf("--reason is longer than %d bytes; shorten it", maxReasonBytes)
	}
	store, err := c.open(ctx, c.Name)
	if err != nil {
		return err
	}
	c.actor = store.actor(ctx)
	written, err := session.EditPerson(ctx, store, session.Person{Name: c.Name}, c.block)
	if err != nil {
		return err
	}
	sessions := store.sessions
	if subject := written.Person.Block.Subject; subject != "" { // it may have sessions under other names
		own, err := store.Find(ctx, session.Selector{Subject: subject})
		if err != nil {
			return fmt.Errorf("the block holds, but the sessions could not be ended: %w", err)
		}
		sessions = append(sessions, slices.DeleteFunc(own, func(r *session.Record) bool {
			_, isToken := session.SplitID(r.ID)
			return isToken || slices.ContainsFunc(store.sessions, func(known *session.Record) bool { return known.ID == r.ID })
		})...)
	}
	if err := store.revoke(ctx, sessions); err != nil {
		return fmt.Errorf("the block holds, but not all sessions were ended: %w", err)
	}
	report := fmt.Sprintf("blocked %s, and ended %s", c.Name, counted(len(sessions), "session"))
	if written.Person.Block.Subject == "" && len(sessions) == 0 {
		report += "; no account holds that name, so only the name is blocked"
		_ = store.readPeople(ctx) // they only improve the hint
		// An error, so that a misspelt name does not look like a person who is shut out.
		switch similar := store.similarName(c.Name); {
		case similar != "":
			return fmt.Errorf("%s; did you mean %q?", report, similar)
		case !store.mayBeMachine(c.Name):
			return fmt.Errorf("%s; check it in 'gateway users list'", report)
		}
	}
	return writeTable(out, [][]string{{report}})
}

// similarName returns a held name that differs only by case, the default provider's prefix or a mail domain, or "".
func (s *stored) similarName(name string) string {
	bare := strings.TrimPrefix(name, routes.DefaultProvider+":")
	mailbox, _, _ := strings.Cut(bare, "@")
	for _, record := range s.people {
		p := record.Person
		if p.Subject != "" && p.Name != "" && (strings.EqualFold(p.Name, bare) || strings.EqualFold(p.Name, mailbox)) {
			return p.Name
		}
	}
	return ""
}

// mayBeMachine reports whether a name has a prefix, and that is not one under which people have signed in.
func (s *stored) mayBeMachine(name string) bool {
	issuer, _, hasPrefix := strings.Cut(name, ":")
	return hasPrefix && !slices.ContainsFunc(s.people, func(r *session.Record) bool { return r.Person.Provider == issuer })
}

// block also revokes, so that the JWTs from before it stay ended once it is lifted.
func (c *blockUser) block(p *session.Person) error {
	now := time.Now().UTC()
	block := &session.Block{Subject: p.Subject, Since: now, Reason: c.Reason, By: c.actor}
	if p.Block.Holds() {
		block.Subject = cmp.Or(p.Block.Subject, p.Subject)
	}
	if c.For > 0 {
		block.Until = now.Add(c.For)
	}
	p.Block, p.Revoked = block, now
	return nil
}

type unblockUser struct {
	Name string `arg:"" help:"The user or machine."`
	SharedStore
}

// Run lifts each block that refuses the name's account, which may have been blocked under an earlier name.
func (c *unblockUser) Run(ctx context.Context, out io.Writer) error {
	store, err := c.open(ctx, c.Name)
	if err != nil {
		return err
	}
	subject := store.person(c.Name).Subject
	var rows [][]string
	for _, record := range store.people {
		p := record.Person
		if !p.Block.Holds() || p.Name != c.Name && (subject == "" || p.Block.Subject != subject) {
			continue
		}
		_, err := session.EditPerson(ctx, store, *p, func(p *session.Person) error {
			p.Block = nil
			return nil
		})
		if err != nil {
			return err
		}
		rows = append(rows, []string{"unblocked " + p.Name})
	}
	if len(rows) == 0 {
		return fmt.Errorf("%q is not blocked in %s; see 'gateway users list'", c.Name, store.place)
	}
	return writeTable(out, rows)
}

type releaseUser struct {
	Name     string `arg:"" optional:"" help:"The user name."`
	All      bool   `env:"-" help:"Every name, as when a provider's subjects have all changed."`
	Provider string `env:"-" placeholder:"NAME" help:"With --all, only the names of this provider; that of the flags is oidc."`
	SharedStore
}

func (c *releaseUser) Run(ctx context.Context, out io.Writer) error {
	if c.All == (c.Name != "") || c.Provider != "" && !c.All {
		return errors.New("say which names: one user, or else --all, which may have --provider")
	}
	store, err := c.open(ctx, c.Name)
	if err != nil {
		return err
	}
	count := 0
	for _, record := range store.people {
		p := record.Person
		isOfProvider := c.Provider == "" || c.Provider == cmp.Or(p.Provider, routes.DefaultProvider)
		if p.Name == "" || p.Subject == "" || p.Name != c.Name && !c.All || !isOfProvider {
			continue
		}
		_, err := session.EditPerson(ctx, store, *p, func(p *session.Person) error {
			p.Subject = ""
			return nil
		})
		if err != nil {
			return fmt.Errorf("after %s: %w", counted(count, "name"), err)
		}
		count++
	}
	if count == 0 && !c.All {
		return fmt.Errorf("no account holds the name %q in %s; see 'gateway users list'", c.Name, store.place)
	}
	_, err = fmt.Fprintf(out, "released %s\n", counted(count, "name"))
	return err
}
