package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/net/http/httpguts"
)

// Settings are what the OTEL_ variables say. The SDK reads those too, but only from the process,
// and goes on after a mistake: with every request sampled, or with a secret header in the log.
// Those on certificates, compression, timeouts and the queue's size are left to it.
type Settings struct {
	endpoint    string
	encoding    otlptracehttp.Encoding
	headers     map[string]string
	resource    []attribute.KeyValue
	ratio       float64
	parentBased bool
	batchDelay  time.Duration
}

// variables returns the value of one, or "".
type variables func(name string) string

// ofExporter returns one of the exporter's variables. That for traces comes before that for all signals.
func (v variables) ofExporter(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if v(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, v(name)
}

// ReadSettings returns nil if traces are off.
func ReadSettings(getenv func(string) string) (*Settings, error) {
	v := variables(func(name string) string { return strings.TrimSpace(getenv(name)) })
	_, endpoint := v.ofExporter("ENDPOINT")
	switch exporter := strings.ToLower(v("OTEL_TRACES_EXPORTER")); {
	case strings.EqualFold(v("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, which the gateway lacks; set it to otlp or none", exporter)
	}
	s := &Settings{}
	return s, errors.Join(s.readEndpoint(v), s.readProtocol(v), s.readHeaders(v), s.readResource(v),
		s.readSampler(v), s.readBatchDelay(v), checkPropagators(v))
}

func (s *Settings) readEndpoint(v variables) error {
	name, value := v.ofExporter("ENDPOINT")
	if strings.ContainsAny(value, "@?") { // so the value may hold a secret
		return fmt.Errorf("%s has a user or a query, which would not be sent; use OTEL_EXPORTER_OTLP_HEADERS", name)
	}
	u, err := url.Parse(cmp.Or(value, "http://localhost:4318"))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%s is %q; write a URL such as http://collector.monitoring:4318", name, value)
	}
	if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		u = u.JoinPath("v1/traces")
	}
	s.endpoint = u.String()
	return nil
}

func (s *Settings) readProtocol(v variables) error {
	switch name, value := v.ofExporter("PROTOCOL"); strings.ToLower(value) {
	case "", "http/protobuf":
		s.encoding = otlptracehttp.EncodingProtobuf
	case "http/json":
		s.encoding = otlptracehttp.EncodingJSON
	default:
		return fmt.Errorf("%s is %q, which the gateway does not speak; "+
			"set it to http/protobuf, and use the collector's HTTP port, usually 4318", name, value)
	}
	return nil
}

// readHeaders checks a variable that is overridden too, since the SDK would log a bad item of it.
func (s *Settings) readHeaders(v variables) error {
	for _, name := range []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"} {
		headers, err := v.pairs(name)
		if err != nil {
			return err
		}
		for key, value := range headers {
			if !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("%s has an item that is no valid header; write name=value,name=value", name)
			}
		}
		if len(headers) > 0 {
			s.headers = headers
		}
	}
	return nil
}

func (s *Settings) readResource(v variables) error {
	attributes, err := v.pairs("OTEL_RESOURCE_ATTRIBUTES")
	if err != nil {
		return err
	}
	attributes["service.name"] = cmp.Or(v("OTEL_SERVICE_NAME"), attributes["service.name"], "gateway")
	for key, value := range attributes {
		s.resource = append(s.resource, attribute.String(key, strings.ToValidUTF8(value, "?")))
	}
	return nil
}

// pairs reads a list such as a=1,b=2. Its error quotes nothing, as a value may be a secret.
func (v variables) pairs(name string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, item := range strings.Split(v(name), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, escaped, found := strings.Cut(item, "=")
		value, err := url.PathUnescape(escaped)
		if key = strings.TrimSpace(key); !found || key == "" || err != nil {
			return nil, fmt.Errorf("item %d of %s cannot be read; "+
				"write name=value, with %%2C for a comma and %%25 for a percent sign", i+1, name)
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return pairs, nil
}

func (s *Settings) readSampler(v variables) (err error) {
	name := cmp.Or(v("OTEL_TRACES_SAMPLER"), "parentbased_always_on")
	var root string
	root, s.parentBased = strings.CutPrefix(strings.ToLower(name), "parentbased_")
	switch root {
	case "always_on":
		s.ratio = 1
	case "always_off":
		s.ratio = 0
	case "traceidratio":
		share := cmp.Or(v("OTEL_TRACES_SAMPLER_ARG"), "1")
		s.ratio, err = strconv.ParseFloat(share, 64)
		if isShare := 0 <= s.ratio && s.ratio <= 1; err != nil || !isShare {
			return fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %q; write a share from 0 to 1, such as 0.01", share)
		}
	default:
		return fmt.Errorf("OTEL_TRACES_SAMPLER is %q, which the gateway lacks; "+
			"use always_on, always_off or traceidratio, each with or without parentbased_ in front", name)
	}
	return nil
}

func (s *Settings) readBatchDelay(v variables) error {
	value := cmp.Or(v("OTEL_BSP_SCHEDULE_DELAY"), strconv.Itoa(sdk.DefaultScheduleDelay))
	milliseconds, err := strconv.ParseInt(value, 10, 32)
	if err != nil || milliseconds < 1 {
		return fmt.Errorf("OTEL_BSP_SCHEDULE_DELAY is %q; write a number of milliseconds, such as 5000", value)
	}
	s.batchDelay = time.Duration(milliseconds) * time.Millisecond
	return nil
}

func checkPropagators(v variables) error {
	if names := v("OTEL_PROPAGATORS"); names != "" && !strings.Contains(strings.ToLower(names), "tracecontext") {
		return fmt.Errorf("OTEL_PROPAGATORS is %q, but the gateway sends only traceparent; add tracecontext", names)
	}
	return nil
}
