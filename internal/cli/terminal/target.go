package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/wire/tunnel"
)

// maxTokenBytes is more than a gateway takes in a header.
const maxTokenBytes = 64 << 10

var (
	errNoTunnel = errors.New("is not a tunnel; check the URL, or have its owner set gateway/tunnel")
	errStepUp   = errors.New("to confirm who you are, open this in your browser")
)

// A target is a tunnel's URL, and where its token comes from.
type target struct {
	origin    origin
	url       string
	tokenFile string // empty for the token of "gateway login"
}

func parseTarget(text, tokenFile string) (target, error) {
	address := strings.TrimSpace(text)
	switch scheme, rest, hasScheme := strings.Cut(address, "://"); {
	case !hasScheme:
		address = "https://" + address
	case scheme == "ws", scheme == "wss":
		address = strings.Replace(scheme, "ws", "http", 1) + "://" + rest
	}
	site, err := parseOrigin(address)
	if err != nil {
		return target{}, err
	}
	parsed, _ := url.Parse(address) // as parseOrigin has
	return target{site, string(site) + parsed.RequestURI(), tokenFile}, nil
}

// token is read anew each time, since a ServiceAccount's is replaced, and so is a person's at each login.
func (t target) token() (string, error) {
	if t.tokenFile == "" {
		grant, err := t.origin.load()
		if err != nil {
			return "", err
		}
		return grant.Token, nil
	}
	file, err := os.Open(t.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if token == "" || len(content) > maxTokenBytes || urlpath.HasSpaceOrControl(token) {
		return "", fmt.Errorf("--token-file is %q: it must hold one token and nothing else, in UTF-8", t.tokenFile)
	}
	return token, nil
}

// withLogin tries once more after a login, if a person's token is missing or has ended.
func (t target) withLogin(login, try func() error) error {
	err := try()
	isSignedOut := errors.Is(err, errNoToken) || isRefusal(err, http.StatusUnauthorized) && !errors.Is(err, errStepUp)
	if !isSignedOut || t.tokenFile != "" {
		return err
	}
	if err := login(); err != nil {
		return err
	}
	return try()
}

// check finds out whether the tunnel would admit the caller, with no connection to its backend.
func (t target) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	reply, err := t.get(ctx, http.Header{})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.Header.Get(tunnel.Marker) == tunnel.Protocol {
		return nil
	}
	return t.refusalIn(reply)
}

func (t target) open(ctx context.Context) (*tunnel.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout) // which has no hold on a connection that has switched
	defer cancel()
	header := http.Header{}
	tunnel.Offer(header)
	reply, err := t.get(ctx, header)
	if err != nil {
		return nil, err
	}
	if stream, hasSwitched := reply.Body.(io.ReadWriteCloser); hasSwitched && tunnel.IsAccepted(reply.Header, header) {
		return tunnel.Client(stream), nil
	}
	defer reply.Body.Close()
	return nil, t.refusalIn(reply)
}

func (t target) get(ctx context.Context, header http.Header) (*http.Response, error) {
	token, err := t.token()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+token)
	// The client's own time limit would end the tunnel too.
	reply, err := client.Transport.RoundTrip(request)
	if err == nil {
		return reply, nil
	}
	if proxy, _ := proxyFor(request); proxy != nil { // a bad one is the error itself
		return nil, fmt.Errorf("cannot reach %s through the proxy %s: %s; check HTTPS_PROXY and NO_PROXY",
			t.origin, proxy.Host, printable(err.Error()))
	}
	return nil, fmt.Errorf("cannot reach %s: %w", t.origin, err)
}

// refusalIn is given an answer that is not a tunnel's.
func (t target) refusalIn(reply *http.Response) error {
	if to := reply.Header.Get("Location"); to != "" {
		return &refusal{reply.StatusCode, fmt.Sprintf("%s redirects to %.200q; use the tunnel's own URL", t.url, to)}
	}
	if reply.StatusCode < http.StatusBadRequest {
		return fmt.Errorf("%s %w", t.url, errNoTunnel)
	}
	text := reply.Status
	if body, _ := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes)); len(body) > 0 && // as much as came
		strings.HasPrefix(reply.Header.Get("Content-Type"), "text/plain") {
		text = fmt.Sprintf("%.2000s", body)
	}
	refused := &refusal{reply.StatusCode, t.url + " answered:"}
	for line := range strings.Lines(text) {
		refused.text += "\n  " + printable(line)
	}
	if t.tokenFile == "" && strings.Contains(reply.Header.Get("WWW-Authenticate"), "insufficient_user_authentication") {
		return fmt.Errorf("%w\n%w: %s", refused, errStepUp, t.url)
	}
	return refused
}
