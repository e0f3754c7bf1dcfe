package routes

// Endpoints are where a backend's new requests go.
type Endpoints struct {
	Addresses []string // host:port
	// Localities has an item for each address, or is nil if there is nothing to say of any.
	Localities []Locality
}

// A Locality is how an endpoint stands to this replica.
type Locality struct {
	Tier     Tier
	Crossing Crossing
}

// A Tier ranks an endpoint by its Service's traffic distribution. A higher one is preferred.
type Tier uint8

// The tiers.
const (
	Anywhere Tier = iota
	ForZone
	ForNode
)

// A Crossing says why a request that is balanced to an endpoint leaves the replica's zone.
type Crossing uint8

// The crossings.
const (
	NoCrossing   Crossing = iota // the zones are the same, or one is not known
	NoPreference                 // the Service asks for no zone
	ByHint                       // its EndpointSlices give the endpoint to our zone
	Spillover                    // no preferred endpoint could take the request
)
