package otlp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

const collector = "EXPORTER_OTLP_ENDPOINT=http://collector.test:4318"

// read takes variables without their OTEL_.
func read(lines ...string) (*Settings, error) {
	all := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		all["OTEL_"+name] = value
	}
	return ReadSettings(func(name string) string { return all[name] })
}

func TestTheVariablesSayWhetherAndWhereSpansGo(t *testing.T) {
	for want, cases := range map[string][][]string{
		"off": {
			nil, {"SERVICE_NAME=a", "EXPORTER_OTLP_PROTOCOL=grpc"},
			{collector, "SDK_DISABLED=TRUE", "EXPORTER_OTLP_PROTOCOL=grpc"}, {collector, "TRACES_EXPORTER=none"},
		},
		"http://collector.test:4318/v1/traces": {
			{collector}, {collector + "/\n"}, {collector, "SDK_DISABLED=false", "PROPAGATORS=b3,tracecontext"},
			{collector, "EXPORTER_OTLP_PROTOCOL=grpc", "EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf"},
		},
		"http://localhost:4318/v1/traces": {{"TRACES_EXPORTER=otlp"}},
		"https://other.test/in":           {{collector, "EXPORTER_OTLP_TRACES_ENDPOINT=https://other.test/in"}},
	} {
		for _, lines := range cases {
			got := "off"
			if s := kit.Must(read(lines...)); s != nil {
				got = s.endpoint
			}
			kit.Equal(t, fmt.Sprint(lines), got, want)
		}
	}
}

func TestAMistakeInAVariableNamesItAndTheFixButNoSecret(t *testing.T) {
	for line, fix := range map[string]string{
		"EXPORTER_OTLP_PROTOCOL=grpc":                     "set it to http/protobuf",
		"TRACES_EXPORTER=zipkin":                          "otlp or none",
		"EXPORTER_OTLP_ENDPOINT=collector:4318":           "such as http://",
		"EXPORTER_OTLP_ENDPOINT=https://u:hunter2@c.test": "OTEL_EXPORTER_OTLP_HEADERS",
		"EXPORTER_OTLP_HEADERS=Authorization: hunter2":    "name=value",
		"EXPORTER_OTLP_HEADERS=Authorization: hunter2==":  "name=value",
		"EXPORTER_OTLP_TRACES_HEADERS=a=b,key=hunter2%":   "item 2",
		"RESOURCE_ATTRIBUTES=prod":                        "name=value",
		"TRACES_SAMPLER=jaeger_remote":                    "traceidratio",
		"TRACES_SAMPLER_ARG=1%":                           "such as 0.01",
		"TRACES_SAMPLER_ARG=10":                           "from 0 to 1",
		"TRACES_SAMPLER_ARG=NaN":                          "from 0 to 1",
		"BSP_SCHEDULE_DELAY=5s":                           "milliseconds",
		"PROPAGATORS=b3":                                  "add tracecontext",
	} {
		_, err := read(collector, "TRACES_SAMPLER=traceidratio", line)
		name, _, _ := strings.Cut(line, "=")
		kit.Contains(t, fmt.Sprint(err), "OTEL_"+name, fix)
		kit.Omits(t, fmt.Sprint(err), "hunter2")
	}
}
