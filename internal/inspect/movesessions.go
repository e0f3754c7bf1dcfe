package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/seal"
)

type moveSessions struct {
	Store
	config.Secrets
}

func (c *moveSessions) Run(ctx context.Context, out io.Writer) error {
	store, err := c.connect(ctx)
	if err != nil {
		return err
	}
	moving, isMoving := store.Revocable.(*session.Moving)
	if !isMoving || store.published != nil && store.published.MovesSessionsFrom == "" {
		return errors.New("the gateway does not use both stores, so a move would sign everyone out; " +
			"first run every replica with --move-sessions-from")
	}
	if len(c.CookieSecret)+len(c.CookieSecretFile) == 0 {
		return errors.New("the records must be opened to be indexed; give the gateway's --cookie-secret-file")
	}
	ring, err := keyringOf(&c.Secrets)
	if err != nil {
		return err
	}
	moving.Keys = &seal.Keys{}
	moving.Keys.Store(ring)
	count, err := moving.Move(ctx)
	if err != nil {
		return fmt.Errorf("the move is not complete, so keep --move-sessions-from and run this again: %w", err)
	}
	_, err = fmt.Fprintf(out, "moved %s to %s; now remove --move-sessions-from\n", counted(count, "record"), store.place)
	return err
}
