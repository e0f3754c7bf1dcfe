package server

import (
	"net"
	"net/netip"
	"strings"

	"github.com/gateway/gateway/internal/inspect/console"
	"github.com/gateway/gateway/internal/signin"
	"github.com/gateway/gateway/internal/signin/refused"
)

func (g *gateway) setUpConsole() error {
	peers, err := g.flags.Peers()
	if err != nil || len(g.flags.Admins()) == 0 {
		return err
	}
	if g.home.Scheme != "https" && !isLocalhost(g.home.Hostname()) {
		g.log.Warn("the console will not open, since browsers mark page loads only over HTTPS; start --url with https://")
	}
	g.signIn.Refused = &refused.Memory{}
	g.replicas = console.NewReplicas(g.signIn.Refused, g.signIn.Keys, peers, net.DefaultResolver.LookupHost)
	pages := &console.Console{Flows: g.signIn, Live: g.live, Replicas: g.replicas}
	g.signIn.Console = &signin.Console{Groups: g.flags.Admins(), Page: pages.Page}
	return nil
}

func isLocalhost(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.HasSuffix("."+host, ".localhost")
}
