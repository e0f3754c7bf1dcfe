package translate

import (
	"fmt"

	"github.com/gateway/gateway/internal/routes"
)

// tunnelKey makes a route carry TCP inside a WebSocket.
var tunnelKey = Define("tunnel")

// readTunnel leaves a tunnel's policy no way round sign-in, whatever the default is.
func readTunnel(r *Reader, policy *routes.Policy) {
	faults := len(r.RouteFaults)
	policy.IsTunnel = Value(r, tunnelKey, false, ParseBool)
	r.AccessUnclear = r.AccessUnclear || len(r.RouteFaults) > faults
	if !policy.IsTunnel {
		return
	}
	tunnel, _, _ := r.Lookup(tunnelKey)
	if s, text, found := r.Lookup(AuthKey); found && policy.Open() {
		r.Fail(s, text, fmt.Errorf("a tunnel always needs sign-in; write required, or remove %s", tunnel))
	}
	for _, key := range []string{publicPathsKey, publicCIDRsKey, allowOriginsKey} {
		// A default for a Service's other routes is no mistake in the one that is a tunnel by name.
		if s, text, found := r.Lookup(key); found && (s.Route != "" || tunnel.Route == "") {
			r.Fail(s, text, fmt.Errorf("only a token opens a tunnel; remove this, or %s", tunnel))
		}
	}
	policy.Auth, policy.PublicPaths, policy.PublicCIDRs, policy.Origins = routes.AuthRequired, nil, nil, nil
}

// isTunnelByName reports whether the route is one beside its Service's others.
func isTunnelByName(r *Reader) bool {
	s, text, _ := r.Lookup(tunnelKey)
	is, _ := ParseBool(text) // readTunnel reports a mistake
	return is && s.Route != ""
}
