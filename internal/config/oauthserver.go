package config

import (
	"crypto/x509"
	"time"

	"github.com/gateway/gateway/internal/signin"
)

// Agents says whether the gateway gives tokens to agents, and to which.
type Agents struct {
	OAuthServer        bool                 `name:"oauth-server" help:"Be the authorization server for agents, such as MCP clients."`
	OAuthClients       []signin.HostPattern `name:"oauth-clients" placeholder:"HOST" help:"Hosts whose redirect addresses and client metadata documents are accepted, beside loopback redirects."`
	OAuthTokenLifetime time.Duration        `name:"oauth-token-lifetime" default:"15m" help:"How long an agent's access token lasts."`
}

// AuthorizationServer returns nil if it is off. The roots may be nil.
func (a *Agents) AuthorizationServer(roots *x509.CertPool) *signin.OAuthServer {
	if !a.OAuthServer {
		return nil
	}
	return &signin.OAuthServer{Hosts: a.OAuthClients, Roots: roots, TokenLifetime: a.OAuthTokenLifetime}
}
