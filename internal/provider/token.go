package provider

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// This file calls the token endpoint, and sorts its refusals.

// errClientAuth means that the client's authentication failed.
var errClientAuth = errors.New("check the client ID and secret")

// redeem makes a call to the token endpoint. It repeats it, with the secret sent
// the other way, only after errClientAuth. Left to choose, x/oauth2 would repeat
// it after any failure, and so send a one-time code twice.
func (p *OIDC) redeem(
	m *metadata, redirectURI string, call func(*oauth2.Config) (*oauth2.Token, error),
) (*oauth2.Token, error) {
	config := p.oauth2(m, redirectURI)
	styles := slices.Clone(m.authStyles)
	working := p.workingStyle.Load()
	if config.ClientSecret == "" {
		styles = []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	} else if working != nil && *working != styles[0] {
		slices.Reverse(styles)
	}
	var failure error
	for _, style := range styles {
		config.Endpoint.AuthStyle = style
		token, err := call(config)
		if err == nil {
			p.workingStyle.Store(&style)
			return token, nil
		}
		failure = tokenError(err)
		if !errors.Is(failure, errClientAuth) {
			break
		}
	}
	return nil, failure
}

// secretInBody reports whether the client secret was last accepted as a form field.
func (p *OIDC) secretInBody() bool {
	working := p.workingStyle.Load()
	return working != nil && *working == oauth2.AuthStyleInParams
}

// notAboutTheGrant are the error codes that blame the gateway's settings or the provider itself.
var notAboutTheGrant = []string{
	"unsupported_grant_type", "invalid_scope", "invalid_target", "server_error", "temporarily_unavailable", "slow_down",
}

// tokenError tells a definite refusal, which is ErrRejected, from a failure that may be temporary.
// It leaves out the reply's body, which may repeat what was sent.
func tokenError(err error) error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("calling the token endpoint: %w", err)
	}
	status, code := reply.Response.StatusCode, reply.ErrorCode
	answer := strings.TrimSpace(fmt.Sprintf("the token endpoint answered %d %.64s", status, code))
	switch {
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		return errors.New(answer)
	case code == "invalid_grant":
		return fmt.Errorf("%w: %s", ErrRejected, answer)
	case code == "invalid_client", status == http.StatusUnauthorized,
		code == "unauthorized_client" && status == http.StatusForbidden: // Glewlwyd's way to say it
		return fmt.Errorf("%s; %w", answer, errClientAuth)
	case code == "unauthorized_client":
		return fmt.Errorf("%s; check the client ID and secret, and the grants that the client may use", answer)
	case slices.Contains(notAboutTheGrant, code) || !isRefusal(reply):
		return errors.New(answer)
	}
	return fmt.Errorf("%w: %s", ErrRejected, answer)
}

// isRefusal reports whether a reply is the provider's verdict. A proxy or firewall
// in front of it also answers 4xx: 404 for a lost route, or a page of its own.
func isRefusal(reply *oauth2.RetrieveError) bool {
	switch reply.Response.StatusCode {
	case http.StatusBadRequest:
		isPage := len(reply.Body) > 0 && strings.HasPrefix(reply.Response.Header.Get("Content-Type"), "text/html")
		return reply.ErrorCode != "" || !isPage
	case http.StatusForbidden:
		return reply.ErrorCode != ""
	}
	return false
}
