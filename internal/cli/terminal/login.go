package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// Login is the command that gets a token.
type Login struct {
	Site
	NoBrowser bool `help:"Open the address yourself, on any machine, and paste the code that it shows."`
}

// Run implements the command.
func (c *Login) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	s, err := parseOrigin(c.Address)
	if err != nil {
		return err
	}
	if err := s.probe(ctx); err != nil {
		return err
	}
	l := login{origin: s, verifier: oauth2.GenerateVerifier(), out: out}
	var grant *terminalapi.Grant
	if c.NoBrowser {
		grant, err = l.byPaste(ctx, in)
	} else {
		grant, err = l.byLoopback(ctx)
	}
	if err != nil {
		return err
	}
	former, _ := s.load() // there may be none
	if err := s.save(grant); err != nil {
		return fmt.Errorf("saving the token: %w", err)
	}
	if former != nil {
		_ = s.end(ctx, former) // if this fails, it still ends with its session
	}
	_, err = fmt.Fprintf(out, "Signed in to %s as %s, until %s.\n",
		s, printable(grant.User), grant.Expires.Local().Format(time.DateTime))
	return err
}

// probe finds a wrong address now, and not after a wait for the browser. A gateway refuses an empty code with 400.
func (s origin) probe(ctx context.Context) error {
	_, err := s.redeem(ctx, "", "")
	if isRefusal(err, http.StatusBadRequest) {
		return nil
	}
	return fmt.Errorf("cannot log in there: %w", cmp.Or(err, errors.New("it takes an empty code, so it is no gateway")))
}

// A login is one attempt to get a token.
type login struct {
	origin   origin
	verifier string
	out      io.Writer
}

func (l *login) challenge() string { return oauth2.S256ChallengeFromVerifier(l.verifier) }

func (l *login) address() string {
	return l.origin.at(terminalapi.LoginPath) + "?challenge=" + l.challenge()
}
