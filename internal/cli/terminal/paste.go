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

// maxReplicaTries is how many connections are made to find the replica that has a short code.
const maxReplicaTries = 20

// byPaste asks for the code until one works, or the input ends.
func (l *login) byPaste(ctx context.Context, in io.Reader) (*terminalapi.Grant, error) {
	_, _ = fmt.Fprintf(l.out, "Open this address in a browser, and confirm:\n\n  %s\n\nThen paste the code: ", l.address())
	failure := errors.New("no code was given")
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		code := strings.ReplaceAll(strings.TrimSpace(lines.Text()), "%3D", "=")
		if code == "" {
			continue
		}
		grant, err := l.redeemPasted(ctx, code)
		if err == nil {
			return grant, nil
		}
		failure = err
		_, _ = fmt.Fprintf(l.out, "\n%s\nPaste the code, or press Ctrl-C: ", l.adviceOn(code, err))
	}
	return nil, errors.Join(failure, lines.Err())
}

func (l *login) redeemPasted(ctx context.Context, code string) (*terminalapi.Grant, error) {
	for tries := 1; ; tries++ {
		grant, err := l.origin.redeem(ctx, code, l.verifier)
		if !isRefusal(err, http.StatusBadRequest) || !terminalapi.IsShortCode(code) || tries == maxReplicaTries {
			return grant, err
		}
	}
}

func (l *login) adviceOn(code string, err error) string {
	switch {
	case !isRefusal(err, http.StatusBadRequest):
		return err.Error()
	case terminalapi.IsShortCode(code):
		return "No replica that this machine reaches takes that code. For a longer one that all take, open:\n\n  " +
			l.address() + "&long=1\n"
	}
	return "That code is incomplete, too old, or from another login."
}
