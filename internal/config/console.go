package config

import (
	"errors"
	"net"
	"strconv"
)

// Console says who may open the console, and where it finds the other replicas.
type Console struct {
	AdminGroups []string `placeholder:"GROUP" help:"Members of these groups may open the read-only console at /_oauth/admin. Default: nobody."`
	AdminPeers  []string `placeholder:"HOST:PORT" help:"The --admin-listen ports of all replicas, which the console asks for their refusals. A name stands for each of its addresses."`
}

// Admins returns --admin-groups.
func (c *Console) Admins() []string { return tidy(c.AdminGroups) }

// Peers returns --admin-peers, checked.
func (c *Console) Peers() ([]string, error) {
	return parseAll("--admin-peers", c.AdminPeers, func(text string) (string, error) {
		host, port, _ := net.SplitHostPort(text)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return "", errors.New("write a host and a port, such as gateway-peers.gateway.svc:9090")
		}
		return text, nil
	})
}
