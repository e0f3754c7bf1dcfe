package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"golang.org/x/oauth2"
)

// errUserDenied means that the access token is not good for the user endpoint.
var errUserDenied = errors.New("the user endpoint refused the access token")

func fetchUser(client *http.Client, request *http.Request) ([]byte, error) {
	reply, err := client.Do(request) //nolint:gosec // the operator configures the provider
	if err != nil {
		// Unwrapped, since the URL may hold the access token.
		return nil, fmt.Errorf("calling the user endpoint: %w", errors.Unwrap(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
		return nil, errUserDenied
	}
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the user endpoint answered %d", reply.StatusCode)
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, fmt.Errorf("reading from the user endpoint: %w", err)
	}
	return bytes.TrimSpace(body), nil
}

func parseUser(body []byte) (claims, error) {
	user := object(body)
	if user == nil {
		return nil, errors.New("the user endpoint did not answer with a JSON object")
	}
	return user, nil
}

// userInfo returns what the user endpoint says of the subject, or nil if the
// provider has none for this client. seen is the session's UserInfoClaims.
func (p *OIDC) userInfo(
	ctx context.Context, m *metadata, token *oauth2.Token, subject string, seen []string,
) (claims, error) {
	if m.userURL == "" {
		return nil, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.userURL, nil)
	if err != nil {
		return nil, err
	}
	token.SetAuthHeader(request)
	body, err := fetchUser(p.client, request)
	// If the endpoint has never answered for this session, the token is for another API.
	if errors.Is(err, errUserDenied) && len(seen) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	user, err := parseUser(body)
	if err != nil && unverified(string(body), jwtHeader) != nil {
		user, err = p.verifyUserInfo(ctx, m, string(body))
	}
	if err != nil {
		return nil, err
	}
	if text(user["sub"]) != subject {
		return nil, &ClaimError{Message: "the provider's user endpoint speaks of another subject than its ID token"}
	}
	return user, nil
}

// verifyUserInfo reads a signed reply. Unlike an ID token, it need not have iss, aud or exp.
func (p *OIDC) verifyUserInfo(ctx context.Context, m *metadata, raw string) (claims, error) {
	payload, err := m.userInfoKeys.VerifySignature(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("verifying the user endpoint's JWT: %w", err)
	}
	user, err := parseUser(payload)
	switch {
	case err != nil:
		return nil, err
	case user["iss"] != nil && text(user["iss"]) != p.config.Issuer:
		return nil, fmt.Errorf("the user endpoint's JWT is from another issuer, %.200q", text(user["iss"]))
	case user["aud"] != nil && !slices.Contains(texts(user["aud"]), p.config.ClientID):
		return nil, errors.New("the user endpoint's JWT is for another client")
	}
	return user, nil
}

// noteUserInfo returns the names in seen, and those of the identity's claims that user has.
func (m Mapping) noteUserInfo(seen []string, user claims) []string {
	var names []string
	for _, name := range m.names() {
		if slices.Contains(seen, name) || user.find(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

// onlyInIDToken returns the claims of an ID token that the user endpoint has never given.
func (m Mapping) onlyInIDToken(idToken, user claims, seen []string) claims {
	kept := claims{}
	for _, name := range m.names() {
		if !slices.Contains(seen, name) {
			kept[name] = idToken.find(name)
		}
	}
	// Many user endpoints repeat the address but leave out email_verified.
	if kept["email"] != nil || text(user["email"]) == text(idToken["email"]) {
		kept["email"], kept["email_verified"] = idToken["email"], idToken["email_verified"]
	}
	return kept
}
