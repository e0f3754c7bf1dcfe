// Command collector runs the OpenTelemetry Collector's OTLP receiver, over HTTP at the
// address in its argument. It prints each batch of spans as a line of OTLP's JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	nometrics "go.opentelemetry.io/otel/metric/noop"
	notraces "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

func main() {
	if err := start(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	select {}
}

func start(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	written := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address})
	if err := written.Unmarshal(config); err != nil {
		return err
	}
	printer, err := consumer.NewTraces(printBatch)
	if err != nil {
		return err
	}
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: component.TelemetrySettings{
		Logger:         zap.NewNop(),
		TracerProvider: notraces.NewTracerProvider(),
		MeterProvider:  nometrics.NewMeterProvider(),
		Resource:       pcommon.NewResource(),
	}}
	traces, err := factory.CreateTraces(ctx, settings, config, printer)
	if err != nil {
		return err
	}
	return traces.Start(ctx, host{})
}

func printBatch(_ context.Context, batch ptrace.Traces) error {
	line, err := new(ptrace.JSONMarshaler).MarshalTraces(batch)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }
