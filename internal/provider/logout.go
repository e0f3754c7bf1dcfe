package provider

import (
	"context"
	"errors"
	"net/url"
	"strings"
)

// NoLogout as OIDCConfig.LogoutURL skips the sign-out at the provider.
const NoLogout = "off"

// logoutValues are what a provider may be told at sign-out.
type logoutValues struct{ clientID, idToken, returnTo, state string }

func (v logoutValues) fill(template string) string {
	return strings.NewReplacer(
		"{client_id}", url.QueryEscape(v.clientID),
		"{id_token}", url.QueryEscape(v.idToken),
		"{return_url}", url.QueryEscape(v.returnTo),
		"{state}", url.QueryEscape(v.state),
	).Replace(template)
}

// CheckLogoutURL returns nil for NoLogout, and for a URL with only known placeholders.
func CheckLogoutURL(template string) error {
	filled := logoutValues{}.fill(template)
	u, err := url.Parse(filled)
	switch {
	case template == NoLogout:
		return nil
	case strings.ContainsAny(filled, "{}"):
		return errors.New("its placeholders may be {client_id}, {id_token}, {return_url} and {state}")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return errors.New("write a URL that starts with https:// or http://, or off")
	}
	return nil
}

// LogoutURL implements Provider.
func (p *OIDC) LogoutURL(ctx context.Context, idToken, returnTo, state string) string {
	values := logoutValues{clientID: p.config.ClientID, idToken: idToken, returnTo: returnTo, state: state}
	switch p.config.LogoutURL {
	case NoLogout:
		return ""
	case "":
		return p.discoveredLogoutURL(ctx, values)
	}
	return values.fill(p.config.LogoutURL)
}

func (p *OIDC) discoveredLogoutURL(ctx context.Context, values logoutValues) string {
	m, err := p.metadata(ctx)
	if err != nil || m.logoutURL == "" {
		return ""
	}
	u, err := url.Parse(m.logoutURL)
	if err != nil {
		return ""
	}
	query := u.Query()
	for name, value := range map[string]string{
		"client_id":                values.clientID,
		"id_token_hint":            values.idToken,
		"post_logout_redirect_uri": values.returnTo,
		"state":                    values.state,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}
