package rig

import "testing"

// StartCollector runs the OpenTelemetry Collector's OTLP receiver, whose log has the spans. It returns its URL too.
func StartCollector(t testing.TB, before ...string) (*Process, string) {
	address := PodIP() + ":4318"
	return Start(t, append(before, "otlp-receiver", address)...).AwaitPort(address), "http://" + address
}
