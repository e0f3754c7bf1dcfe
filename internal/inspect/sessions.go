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
	"github.com/gateway/gateway/internal/session/kubestore"
	"github.com/gateway/gateway/internal/session/seal"
)

// Sessions is the commands that work on the kubernetes store.
type Sessions struct {
	List   listSessions   `cmd:"" help:"List the sessions. Their groups show only with the cookie secret."`
	Revoke revokeSessions `cmd:"" help:"End sessions on every replica, and the JWTs that their people have so far."`
}

// Store says where the kubernetes store is.
type Store struct {
	config.Cluster
	SessionNamespace string `short:"n" placeholder:"NS" help:"Namespace of the store. Default: the pod's, else the context's."`
}

// Selection picks sessions in a store.
type Selection struct {
	Store
	User string `env:"-" help:"Only this user's sessions."`
}

// stored is what a Selection finds.
type stored struct {
	kubestore.Records
	sessions []*session.Record
	tokens   map[string]int    // how many each session has, by its ID
	people   []*session.Record // all of them, whatever is selected
	isInUse  bool              // some gateway keeps its sessions here
}

func (s *Selection) find(ctx context.Context) (*stored, error) {
	client, err := s.Connect("")
	if err != nil {
		return nil, err
	}
	found := &stored{tokens: map[string]int{}}
	found.Records = kubestore.Records{Client: client, Namespace: cmp.Or(s.SessionNamespace, client.Namespace)}
	records, err := found.Find(ctx, session.Selector{})
	for _, r := range records {
		if time.Now().After(r.Expires) {
			continue
		}
		found.isInUse = found.isInUse || r.Person == nil || time.Since(r.Person.SignedIn) < session.PresenceLasts
		switch id, isToken := session.SplitID(r.ID); {
		case r.Person != nil:
			found.people = append(found.people, r)
		case s.User != "" && r.User != s.User:
		case isToken:
			found.tokens[id]++
		default:
			found.sessions = append(found.sessions, r)
		}
	}
	return found, err
}

// revoke ends sessions, and says how far it got if it fails.
func (s *stored) revoke(ctx context.Context, records []*session.Record) error {
	actor := s.Client.Username(ctx)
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

// sessionReader returns what opens a record, and gives nil where the secrets, if any, do not.
func sessionReader(flags *config.Secrets) (func(*session.Record) *session.Session, error) {
	if len(flags.CookieSecret)+len(flags.CookieSecretFile) == 0 {
		return func(*session.Record) *session.Session { return nil }, nil
	}
	secrets, err := flags.CookieSecrets()
	if err != nil {
		return nil, err
	}
	ring, err := seal.NewKeyring(secrets...)
	return func(r *session.Record) *session.Session {
		opened, _ := session.SessionIn(ring, r) // it may be from a former secret
		return opened
	}, err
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
	open, err := sessionReader(&c.Secrets)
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
		rows = [][]string{{"No sessions in namespace " + store.Namespace + "."}}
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
		return fmt.Errorf("no such session in namespace %s; see 'gateway sessions list' and --session-namespace",
			store.Namespace)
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
