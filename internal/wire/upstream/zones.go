package upstream

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake/clock"
)

// This file keeps requests on the replica's node or in its zone, for as long as the endpoints there serve well.

const (
	// A preferred endpoint is in doubt after so many failures in a row, or so many requests with no quick answer.
	// One slow request is no reason to pay for traffic between zones.
	minStrikes = 3
	// maxNearAttempts leaves a request its last slow attempt for the furthest tier.
	maxNearAttempts = maxSlowAttempts - 1

	// Further endpoints get few requests, so what is known of them grows old. While a preferred one is
	// in doubt, one request in scoutEvery may go to an endpoint that has had none for staleAfter.
	scoutEvery = 20
	staleAfter = 10 * time.Second
)

// A tier is the endpoints that are equally preferred.
type tier struct {
	endpoints []*endpoint
	further   []*endpoint // those of all later tiers
	turn      atomic.Uint64
	doubts    atomic.Uint64
}

// tiersOf returns the most preferred first, or nil if all endpoints are alike.
func tiersOf(endpoints []*endpoint, localities []routes.Locality) *[]*tier {
	if !slices.ContainsFunc(localities, func(l routes.Locality) bool { return l.Tier != localities[0].Tier }) {
		return nil
	}
	var tiers []*tier
	ranked := make([]*endpoint, 0, len(endpoints))
	for _, rank := range []routes.Tier{routes.ForNode, routes.ForZone, routes.Anywhere} {
		start := len(ranked)
		for i, l := range localities {
			if l.Tier == rank {
				ranked = append(ranked, endpoints[i])
			}
		}
		if end := len(ranked); end > start {
			tiers = append(tiers, &tier{endpoints: ranked[start:end], further: ranked[end:len(endpoints)]})
		}
	}
	return &tiers
}

// pickNearest returns nil if no tier has a willing endpoint, or if so many were tried that any will do.
func pickNearest(tiers []*tier, tried []*endpoint) *endpoint {
	switch {
	case len(tried) > maxNearAttempts:
		return nil
	case len(tried) == maxNearAttempts:
		tiers = tiers[len(tiers)-1:]
	}
	for _, t := range tiers {
		if e := t.pick(tried); e != nil {
			return e
		}
	}
	return nil
}

// pick returns nil to let the request spill over.
func (t *tier) pick(tried []*endpoint) *endpoint {
	e, isWilling := pickAmong(t.endpoints, &t.turn, tried)
	if !isWilling {
		return nil
	}
	if len(t.further) == 0 || !e.reach.isWell() || !e.isInDoubt() {
		return e
	}
	far := t.further[rand.IntN(len(t.further))] //nolint:gosec // only spreads the load
	switch {
	case far.outdoes(e) && !e.load.isDueRequest():
		return t.soundPeer(tried)
	case t.doubts.Add(1)%scoutEvery == 0 && far.isStale() && !slices.Contains(tried, far) && far.reach.takesRequest():
		return far
	}
	return e
}

// soundPeer returns an endpoint of the tier with nothing against it, or nil.
func (t *tier) soundPeer(tried []*endpoint) *endpoint {
	return anyOf(t.endpoints, func(e *endpoint) bool { return e.isWell() && !e.isInDoubt() && !slices.Contains(tried, e) })
}

func (e *endpoint) isFailing() bool { return e.standing.failures.Load() >= minStrikes }
func (e *endpoint) isStale() bool   { return clock.Now()-e.load.lastSent.get() > staleAfter }

func (e *endpoint) isInDoubt() bool {
	return e.isFailing() || e.load.sinceQuick.Load() >= minStrikes && e.load.slowness() > slowFactor*minSlowness
}

// outdoes reports whether an endpoint is likely to serve much better than one that is in doubt.
func (e *endpoint) outdoes(doubted *endpoint) bool {
	if !e.reach.isWell() || e.standing.isAside() || e.isFailing() {
		return false
	}
	return doubted.isFailing() || doubted.load.slowness() > slowFactor*e.load.slowness()
}

// countCrossing counts a request or a connection that has gone to an endpoint, if that is in another zone.
func (e *endpoint) countCrossing(pin *Pin) {
	switch crossing := routes.Crossing(e.crossing.Load()); { //nolint:gosec // it was stored from one
	case crossing == routes.NoCrossing:
	case crossing == routes.NoPreference:
		e.balancer.Metrics.CrossZone.NoPreference.Inc()
	case crossing == routes.ByHint:
		e.balancer.Metrics.CrossZone.Hint.Inc()
	case pin != nil && (pin.Key != "" || pin.Endpoint == e.name()):
		e.balancer.Metrics.CrossZone.Affinity.Inc()
	default:
		e.balancer.Metrics.CrossZone.Spillover.Inc()
	}
}
