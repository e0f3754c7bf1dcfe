package kit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A Span is one in OTLP's JSON.
type Span struct {
	TraceID, SpanID, ParentSpanID, Name string
	Kind                                int
	Status                              struct{ Code int }
	Links                               []struct{ TraceID string }
	Attributes                          []struct {
		Key   string
		Value struct{ StringValue, IntValue string }
	}
}

// String returns the span's name, whether it has failed, and each attribute as key=value, all between semicolons.
func (s Span) String() string {
	text := fmt.Sprintf("name=%s;failed=%t;", s.Name, s.Status.Code == 2)
	for _, a := range s.Attributes {
		text += a.Key + "=" + cmp.Or(a.Value.StringValue, a.Value.IntValue) + ";"
	}
	return text
}

// Traceparent returns the header that makes it the parent.
func (s Span) Traceparent() string { return "00-" + s.TraceID + "-" + s.SpanID + "-01" }

// hexID finds the IDs, which OTLP allows in either case.
var hexID = regexp.MustCompile(`"[0-9A-F]{16,32}"`)

// Spans returns those in a log that has a line of OTLP's JSON for each batch.
func (l *Log) Spans() (all []Span) {
	for line := range strings.Lines(l.String()) {
		var batch struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []Span } }
		}
		if !strings.HasSuffix(line, "\n") { // the rest has yet to come
			break
		}
		line = hexID.ReplaceAllStringFunc(line, strings.ToLower)
		Check(json.Unmarshal([]byte(line), &batch))
		for _, resource := range batch.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				all = append(all, scope.Spans...)
			}
		}
	}
	return all
}

// AwaitSpan waits for a span whose text has every part, and returns it with its children.
func (l *Log) AwaitSpan(t testing.TB, parts ...string) (found Span, children []Span) {
	t.Helper()
	Eventually(t, func() error {
		for _, found = range l.Spans() {
			if Lacks(found.String(), parts...) == nil {
				return nil
			}
		}
		return fmt.Errorf("no span has %q among %.4000s", parts, fmt.Sprint(l.Spans()))
	})
	for _, span := range l.Spans() {
		if span.ParentSpanID == found.SpanID && span.TraceID == found.TraceID {
			children = append(children, span)
		}
	}
	return found, children
}
