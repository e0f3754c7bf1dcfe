package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// Site is the argument that names a gateway.
type Site struct {
	Address string `arg:"" name:"url" help:"Any URL on the host that the token is for."`
}

// Token is the command that prints a token.
type Token struct{ Site }

// Run implements the command.
func (c *Token) Run(ctx context.Context, out io.Writer) error {
	s, err := parseOrigin(c.Address)
	if err != nil {
		return err
	}
	grant, err := s.loadLive(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, grant.Token)
	return err
}

// Logout is the command that ends a token.
type Logout struct{ Site }

// Run implements the command. It keeps a token that could not be ended, so that it can be tried again.
func (c *Logout) Run(ctx context.Context, out io.Writer) error {
	s, err := parseOrigin(c.Address)
	if err != nil {
		return err
	}
	grant, err := s.load()
	if errors.Is(err, errNoToken) {
		_, err = fmt.Fprintf(out, "There is no token for %s.\n", s)
		return err
	} else if err != nil {
		return err
	}
	if err := s.end(ctx, grant); err != nil {
		return fmt.Errorf("the token may still work, and is kept: %w", err)
	}
	if err := s.forget(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "The token for %s has ended.\n", s)
	return err
}

// end succeeds too if the site no longer knows the token.
func (s origin) end(ctx context.Context, grant *terminalapi.Grant) error {
	_, err := s.post(ctx, terminalapi.LogoutPath, grant.Token, nil)
	if isRefusal(err, http.StatusUnauthorized) {
		return nil
	}
	return err
}

// Credential is git's credential helper.
type Credential struct {
	Operation string `arg:"" optional:"" default:"get" help:"What git asks for. Set it up with: git config --global credential.helper '!gateway credential'"`
}

// Run implements the command. It says nothing of a site with no token, so that git asks its next helper.
func (c *Credential) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	asked := map[string]string{}
	for lines := bufio.NewScanner(in); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), "=")
		asked[key] = value
	}
	s, err := parseOrigin(asked["protocol"] + "://" + asked["host"])
	// A token is not erased when git asks for that, as the 401 may have been the app's own.
	if c.Operation != "get" || err != nil {
		return nil //nolint:nilerr // git asks about other protocols too
	}
	grant, err := s.loadLive(ctx)
	if errors.Is(err, errNoToken) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "username=gateway\npassword=%s\npassword_expiry_utc=%d\n", grant.Token, grant.Expires.Unix())
	return err
}
