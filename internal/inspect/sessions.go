package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

// Sessions is the commands that work on a shared store.
type Sessions struct {
	List   listSessions   `cmd:"" help:"List the sessions. Their groups show only with the cookie secret."`
	Revoke revokeSessions `cmd:"" help:"End sessions on every replica, and the JWTs that their people have so far."`
	Move   moveSessions   `cmd:"" help:"Move all records to the new store, once every replica has --move-sessions-from."`
}

// Selection picks sessions in a store.
type Selection struct {
	Store
	User string `env:"-" help:"Only this user's sessions."`
}

func (s *Selection) find(ctx context.Context) (*stored, error) {
	found, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return found, found.read(ctx, s.User)
}

// revoke ends sessions, and says how far it got if it fails.
func (s *stored) revoke(ctx context.Context, records []*session.Record) error {
	actor := s.actor(ctx)
	for i, record := range records {
		if err := s.Revoke(ctx, record.ID, actor); err != nil {
			return fmt.Errorf("after %s: %w", counted(i, "session"), err)
		}
	}
	return nil
}

type listSessions struct {
	Selection
	config.Secrets
	Output
}

// sessionReader returns a function that opens a record. That gives nil if no cookie secret in the flags opens it.
func (s *stored) sessionReader(
	ctx context.Context, flags *config.Secrets,
) (func(*session.Record) *session.Session, error) {
	if len(flags.CookieSecret)+len(flags.CookieSecretFile) == 0 {
		return func(*session.Record) *session.Session { return nil }, nil
	}
	ring, err := keyringOf(flags)
	return func(r *session.Record) *session.Session {
		if r.Sealed == "" {
			if whole, err := s.Get(ctx, r.ID); err == nil {
				r = whole
			}
		}
		opened, _ := session.SessionIn(ring, r) // it may be from a former secret
		return opened
	}, err
}

func keyringOf(flags *config.Secrets) (*seal.Keyring, error) {
	secrets, err := flags.CookieSecrets()
	if err != nil {
		return nil, err
	}
	return seal.NewKeyring(secrets...)
}

// listed lacks Refreshed and Groups where they are not known.
type listed struct {
	ID        string    `json:"id"`
	User      string    `json:"user"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires"`
	Refreshed time.Time `json:"refreshed,omitzero"`
	Tokens    int       `json:"tokens"`
	Groups    []string  `json:"groups,omitzero"`
}

func (l listed) row() []string {
	refreshed, groups := "?", "?"
	if !l.Refreshed.IsZero() {
		refreshed = l.Refreshed.Format(time.RFC3339)
	}
	if l.Groups != nil {
		groups = strings.Join(l.Groups, ",")
	}
	created, expires := l.Created.Format(time.RFC3339), l.Expires.Format(time.RFC3339)
	return []string{l.ID, l.User, created, expires, refreshed, strconv.Itoa(l.Tokens), groups}
}

func (c *listSessions) Run(ctx context.Context, out io.Writer) error {
	store, err := c.find(ctx)
	if err != nil {
		return err
	}
	open, err := store.sessionReader(ctx, &c.Secrets)
	if err != nil {
		return err
	}
	records := store.sessions
	slices.SortFunc(records, func(a, b *session.Record) int {
		return cmp.Or(cmp.Compare(a.User, b.User), a.Expires.Compare(b.Expires))
	})
	items := []listed{}
	rows := [][]string{{"ID", "USER", "CREATED", "EXPIRES", "REFRESHED", "TOKENS", "GROUPS"}}
	for _, r := range records {
		item := listed{ID: r.ID, User: r.User, Created: r.Created.UTC(), Expires: r.Expires.UTC(), Tokens: store.tokens[r.ID]}
		item.Refreshed = r.Checked
		if opened := open(r); opened != nil {
			item.Groups = append([]string{}, opened.Groups...)
		}
		items = append(items, item)
		rows = append(rows, item.row())
	}
	if c.Output.Output == "json" {
		return WriteJSON(out, items)
	}
	if len(items) == 0 {
		rows = [][]string{{"No sessions in " + store.place + "."}}
	}
	return writeTable(out, rows)
}

type revokeSessions struct {
	Selection
	IDs []string `arg:"" optional:"" name:"id" help:"Only these sessions."`
	All bool     `env:"-" help:"Every session."`
}

func (c *revokeSessions) Run(ctx context.Context, out io.Writer) error {
	if c.All == (c.User != "" || len(c.IDs) > 0) {
		return errors.New("say which sessions: --user or their IDs, or else --all")
	}
	store, err := c.find(ctx)
	if err != nil {
		return err
	}
	records := store.sessions
	if len(c.IDs) > 0 {
		records = slices.DeleteFunc(records, func(r *session.Record) bool { return !slices.Contains(c.IDs, r.ID) })
	}
	if err := store.revoke(ctx, records); err != nil {
		return err
	}
	if len(records) > 0 || store.isInUse {
		for _, who := range c.whose(records) {
			if _, err := session.EditPerson(ctx, store, who, session.RevokeAt(time.Now())); err != nil {
				return fmt.Errorf("revoked %s, but not the JWTs: %w", counted(len(records), "session"), err)
			}
		}
	}
	if len(records) == 0 && !c.All && (len(c.IDs) > 0 || store.person(c.User).SignedIn.IsZero()) {
		// An error, so that a misspelt name does not look like a successful revocation.
		return fmt.Errorf("no such session in %s; see 'gateway sessions list' and %s", store.place, store.placeFlag)
	}
	_, err = fmt.Fprintf(out, "revoked %s\n", counted(len(records), "session"))
	return err
}

// whose returns the records that end the JWTs of the selected people. A user may have JWTs and no session.
func (c *revokeSessions) whose(records []*session.Record) (people []session.Person) {
	switch {
	case c.All:
		return []session.Person{session.Everyone}
	case len(c.IDs) == 0:
		return []session.Person{{Name: c.User}}
	}
	for _, record := range records {
		if who := (session.Person{Name: record.User}); !slices.Contains(people, who) {
			people = append(people, who)
		}
	}
	return people
}
