package auth

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/provider"
)

// isProvidersRoute reports whether the route is where people sign in, which no floor on people may close.
// Any namespace can claim the host of a provider that is elsewhere, so more than the host must speak for it.
func (t *trial) isProvidersRoute() bool {
	return slices.ContainsFunc(t.Providers.PlacesAt(t.Request), func(place provider.Place) bool {
		table := t.Table()
		isVouchedFor := place.IsHere || t.isAtInternalHost(place.Internal) ||
			table.IsKeptFor(t.route.ID.Source.Namespace, t.Request.Hostname)
		return isVouchedFor && ServesIssuer(table, t.Request, t.route, place.Issuer)
	})
}

// isAtInternalHost reports whether a provider's internal URL may lead to the route's own Service.
// An address or a bare name does not say which Service it is, but does say that the provider is near.
func (t *trial) isAtInternalHost(host string) bool {
	_, err := netip.ParseAddr(host)
	name, rest, hasNamespace := strings.Cut(host, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	return err == nil || name != "" && (!hasNamespace || namespace == t.route.ID.Source.Namespace)
}
