package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/kubestore"
	"github.com/gateway/gateway/internal/session"
)

// Sessions is the commands that work on the kubernetes store. They need no secret.
type Sessions struct {
	List   listSessions   `cmd:"" help:"List the sessions."`
	Revoke revokeSessions `cmd:"" help:"End sessions on every replica."`
}

// Selection picks sessions in a store.
type Selection struct {
	config.Cluster
	SessionNamespace string `short:"n" placeholder:"NS" help:"Namespace of the store. Default: the pod's, else the context's."`
	User             string `env:"-" help:"Only this user's sessions."`
}

func (s *Selection) find(ctx context.Context) (kubestore.Records, []*session.Record, error) {
	client, err := s.Connect("")
	if err != nil {
		return kubestore.Records{}, nil, err
	}
	store := kubestore.Records{Client: client, Namespace: cmp.Or(s.SessionNamespace, client.Namespace)}
	records, err := store.Find(ctx, session.Selector{})
	return store, slices.DeleteFunc(records, func(r *session.Record) bool {
		return s.User != "" && r.User != s.User || time.Now().After(r.Expires)
	}), err
}

type listSessions struct {
	Selection
	Output
}

func (c *listSessions) Run(ctx context.Context, out io.Writer) error {
	store, records, err := c.find(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(records, func(a, b *session.Record) int {
		return cmp.Or(cmp.Compare(a.User, b.User), a.Expires.Compare(b.Expires))
	})
	type listed struct {
		ID      string    `json:"id"`
		User    string    `json:"user"`
		Created time.Time `json:"created"`
		Expires time.Time `json:"expires"`
	}
	items := []listed{}
	rows := [][]string{{"ID", "USER", "CREATED", "EXPIRES"}}
	for _, r := range records {
		created, expires := r.Created.UTC(), r.Expires.UTC()
		items = append(items, listed{r.ID, r.User, created, expires})
		rows = append(rows, []string{r.ID, r.User, created.Format(time.RFC3339), expires.Format(time.RFC3339)})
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
	store, records, err := c.find(ctx)
	if err != nil {
		return err
	}
	if len(c.IDs) > 0 {
		records = slices.DeleteFunc(records, func(r *session.Record) bool { return !slices.Contains(c.IDs, r.ID) })
	}
	if len(records) == 0 && !c.All {
		// An error, so that a misspelt name does not look like a successful revocation.
		return fmt.Errorf("no such session in namespace %s; see 'gateway sessions list' and --session-namespace",
			store.Namespace)
	}
	for i, record := range records {
		if err := store.Delete(ctx, record.ID); err != nil {
			return fmt.Errorf("after %s: %w", counted(i, "session"), err)
		}
	}
	_, err = fmt.Fprintf(out, "revoked %s\n", counted(len(records), "session"))
	return err
}
