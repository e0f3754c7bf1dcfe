package terminal

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// loginWait is as long as a sign-in may take.
const loginWait = 30 * time.Minute

var errDeclined = errors.New("the login was declined in the browser")

// byLoopback has the browser bring the code to a port of this machine.
func (l *login) byLoopback(ctx context.Context) (*terminalapi.Grant, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("%w; use --no-browser", err)
	}
	answers := make(chan *terminalapi.Grant, 1)
	server := &http.Server{Handler: l.takeAnswer(answers), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // until it is closed
	defer server.Close()                       //nolint:errcheck // it has served its purpose

	address := fmt.Sprintf("%s&port=%d", l.address(), listener.Addr().(*net.TCPAddr).Port)
	_, _ = fmt.Fprintf(l.out, "Confirm in your browser, at:\n\n  %s\n\n", address)
	if err := openBrowser(address); err != nil {
		_, _ = fmt.Fprintf(l.out, "No browser opened (%v). Open the address on this machine, or use --no-browser.\n", err)
	}
	select {
	case grant := <-answers:
		if grant == nil {
			return nil, errDeclined
		}
		return grant, nil
	case <-time.After(loginWait):
		return nil, fmt.Errorf("no one confirmed within %v", loginWait)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeAnswer sends the grant, or nil if the person declined. It goes on
// waiting after a wrong code or state, which any page or local program can send.
func (l *login) takeAnswer(answers chan<- *terminalapi.Grant) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query, asked := r.URL.Query(), &request.Request{Header: r.Header}
		finish := func(page pages.Page, grant *terminalapi.Grant) {
			pages.Unbranded.Write(w, asked, page)
			w.(http.Flusher).Flush()
			select {
			case answers <- grant:
			default: // the page was loaded twice
			}
		}
		if query.Get("error") == terminalapi.Declined && query.Get("state") == l.challenge() {
			finish(pages.TerminalDeclined, nil)
			return
		}
		if query.Get("code") == "" {
			http.NotFound(w, r)
			return
		}
		grant, err := l.origin.redeem(r.Context(), query.Get("code"), l.verifier)
		if err != nil {
			pages.Unbranded.Write(w, asked,
				pages.Page{Status: http.StatusBadRequest, Title: "Your terminal got no token", NoSite: true,
					Detail: err.Error()})
			return
		}
		finish(pages.Page{Status: http.StatusOK, Title: "Your terminal is signed in", Text: "You can close this tab."}, grant)
	}
}

func openBrowser(address string) error {
	words := strings.Fields(strings.ReplaceAll(os.Getenv("BROWSER"), "%s", ""))
	switch {
	case len(words) > 0:
	case runtime.GOOS == "darwin":
		words = []string{"open"}
	default:
		words = []string{"xdg-open"}
	}
	return exec.Command(words[0], append(words[1:], address)...).Start() //nolint:gosec // the person's own choice
}
