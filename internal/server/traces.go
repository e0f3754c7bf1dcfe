package server

import "github.com/gateway/gateway/internal/server/otlp"

// setUpTraces turns traces on, if OpenTelemetry's variables say so.
func (g *gateway) setUpTraces() error {
	counts := g.metrics.NewSpans()
	if g.env.Getenv == nil {
		return nil
	}
	settings, err := otlp.ReadSettings(g.env.Getenv)
	if err != nil || settings == nil {
		return err
	}
	g.tracer, g.stopTraces, err = settings.Start(g.log, counts)
	if err != nil {
		return err
	}
	g.tracer.TrustsProxies = g.flags.TrustTraceparent
	return nil
}

// closeTraces comes after the listeners have closed, so that the last requests' spans are sent too.
func (g *gateway) closeTraces() {
	if g.stopTraces != nil {
		g.stopTraces()
	}
}
