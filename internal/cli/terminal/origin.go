// Package terminal holds the commands by which a person gets a token from a gateway, and uses it.
package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

const maxReplyBytes = 64 << 10

// An origin is what a token is for.
type origin string

// parseOrigin takes any URL on the site, or its host alone.
func parseOrigin(text string) (origin, error) {
	address := strings.TrimSpace(text)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	var parsed string
	if err == nil {
		parsed, err = urlpath.ParseOrigin(u.Scheme + "://" + u.Host)
	}
	if err != nil {
		return "", fmt.Errorf("%.200q is not an address; write one such as https://apps.example.com", text)
	}
	return origin(parsed), nil
}

func (s origin) at(path string) string { return string(s) + urlpath.Reserved + path }

// A refusal is an answer other than success.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func isRefusal(err error, status int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == status
}

func (s origin) post(ctx context.Context, path, token string, form url.Values) ([]byte, error) {
	return s.call(ctx, http.MethodPost, path, token, form)
}

func (s origin) call(ctx context.Context, method, path, token string, form url.Values) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.at(path), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := client.Do(request) //nolint:gosec // the person named the site
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	switch to := reply.Header.Get("Location"); {
	case to != "":
		return nil, &refusal{reply.StatusCode, fmt.Sprintf("%s redirects to %.200q; use that site's address", s, to)}
	case reply.StatusCode >= http.StatusMultipleChoices:
		return nil, &refusal{reply.StatusCode, fmt.Sprintf("%s answered: %.300s", s, printable(string(body)))}
	}
	return body, err
}

func (s origin) redeem(ctx context.Context, code, verifier string) (*terminalapi.Grant, error) {
	body, err := s.post(ctx, terminalapi.RedeemPath, "", url.Values{"code": {code}, "verifier": {verifier}})
	if err != nil {
		return nil, err
	}
	grant := &terminalapi.Grant{}
	if json.Unmarshal(body, grant) != nil || grant.Token == "" || urlpath.HasSpaceOrControl(grant.Token) {
		return nil, fmt.Errorf("%s gave no token; is it behind this gateway?", s)
	}
	return grant, nil
}

// printable keeps a server's text from steering the terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
