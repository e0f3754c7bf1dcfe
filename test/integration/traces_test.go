package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

const (
	// Every ratio above zero picks this ID.
	chosenTrace  = "4bf92f3577b34da60000000000000001"
	chosenSpan   = "00f067aa0ba902b7"
	chosenParent = "00-" + chosenTrace + "-" + chosenSpan + "-01"
)

// newTracedStack returns a stack whose spans go to a handler. The variables are named without their OTEL_.
func newTracedStack(t *testing.T, collector http.HandlerFunc, variables ...string) *stack {
	s := newStack(t)
	s.variables = map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT": "http://" + backend(t, collector),
		"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
		"OTEL_BSP_SCHEDULE_DELAY":     "10",
	}
	for _, line := range variables {
		name, value, _ := strings.Cut(line, "=")
		s.variables["OTEL_"+name] = value
	}
	return s
}

func collectInto(batches *kit.Log) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			_, _ = fmt.Fprintln(batches, strings.TrimSpace(string(body)))
		}
	}
}

func onlySpan(t *testing.T, spans []kit.Span) kit.Span {
	t.Helper()
	if len(spans) != 1 {
		t.Fatalf("want one span, got %v", spans)
	}
	return spans[0]
}

func TestASpanHasTheRouteAndTheVerdictAndNoSecret(t *testing.T) {
	t.Parallel()
	var batches kit.Log
	garbled := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		line, _ := from.ReadString('\n')
		_, _ = io.WriteString(conn, line+"\r\n")
	})
	s := newTracedStack(t, collectInto(&batches)).start(app(t, "lab", "prefix: /lab")+
		app(t, "h2", "prefix: /h2", "backend-protocol: h2c")+app(t, "admin", "prefix: /admin", "allow-groups: ops")+
		appAt("garbled", garbled, "prefix: /garbled"), "--access-log")
	b := s.signedIn("viewer")
	for _, name := range []string{"lab", "h2"} {
		seen := b.Get(s.home+"/"+name+"/hunter2?key=hunter2", "X-Api-Key: hunter2", "Tracestate: a=hunter2").Seen()
		server, children := batches.AwaitSpan(t, "name=GET /"+name+";failed=false;", "gateway.route=default/"+name+";",
			"gateway.verdict=allow;", "status_code=200;", "gateway.request_id="+seen.Header.Get("X-Request-Id"))
		kit.Equal(t, "its parent", server.ParentSpanID, "")
		kit.Contains(t, onlySpan(t, children).String(), "name=backend;failed=false;", "server.address=127.0.0.1;")
		kit.Equal(t, "the app's header", strings.Join(seen.Header["Traceparent"], ","), children[0].Traceparent())
		s.log.Await(t, `"trace_id":"`+server.TraceID+`","trace_sampled":true`)
	}

	b.Get(s.home + "/admin/").Want(http.StatusForbidden)
	_, children := batches.AwaitSpan(t, "name=GET /admin;failed=false;", "verdict=deny;", "reason=not_admitted;")
	kit.Equal(t, "calls for a refused request", len(children), 0)

	b.Do("HUNTER2", s.home+"/garbled/hunter2?key=hunter2", nil).Want(http.StatusBadGateway)
	_, children = batches.AwaitSpan(t, "name=HTTP /garbled;failed=true;", "gateway.failure=broken_reply;")
	kit.Contains(t, onlySpan(t, children).String(), "failed=true;", "error.type=broken_reply;")
	kit.Omits(t, batches.String(), "hunter2", "HUNTER2", b.Cookie(s.home, "_gateway"), "code=", "state=")
}

func TestEachTryAndTheAuthServerAreChildren(t *testing.T) {
	t.Parallel()
	var batches, heard kit.Log
	var tries atomic.Int64
	pod := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&heard, r.Header["Traceparent"])
		if r.URL.Path != "/check" && tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s := newTracedStack(t, collectInto(&batches)).start(
		kit.Service("shop")+kit.Endpoints("shop", backend(t, pod), backend(t, pod))+
			kit.NginxIngress("shop", "shop.test", "/", "auth-url: http://sso.test/check")+
			appAt("sso", backend(t, pod))+kit.NginxIngress("sso", "sso.test", "/"), asNginx...)
	s.get("shop.test/").Want(http.StatusOK)
	_, children := batches.AwaitSpan(t, "server.address=shop.test;")
	var names, headers string
	for _, child := range children {
		names += fmt.Sprint(child.Name, " ", child.Status.Code, ";")
		headers += "[" + child.Traceparent() + "]\n"
	}
	kit.Equal(t, "the children", names, "auth server 0;backend 2;backend 0;")
	kit.Equal(t, "their headers", heard.String(), headers)
}

func TestTheProviderIsCalledInTheTraceOfTheCallback(t *testing.T) {
	t.Parallel()
	var batches, heard kit.Log
	s, listener := newTracedStack(t, collectInto(&batches)), kit.Listen(t, "127.0.0.1:0")
	s.idp = &idp{Provider: devidp.New("http://"+listener.Addr().String(), account("viewer"))}
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&heard, r.Header["Traceparent"])
		s.idp.ServeHTTP(w, r)
	}))
	s.start("").signedIn("viewer")
	call, _ := batches.AwaitSpan(t, "name=provider;failed=false;", "method=POST;")
	kit.Contains(t, heard.String(), call.Traceparent())
	kit.Eventually(t, func() error {
		isParent := func(span kit.Span) bool { return span.SpanID == call.ParentSpanID }
		return kit.Differ("its parent has come", slices.ContainsFunc(batches.Spans(), isParent), true)
	})
	kit.Omits(t, batches.String(), devidp.ClientSecret)
}

func TestOnlyAProxyThatIsTrustedWithTracesDecidesSampling(t *testing.T) {
	t.Parallel()
	forcing := []string{"Traceparent: " + chosenParent, "Tracestate: a=b", "B3: 1", "X_b3_sampled: 1", "Baggage: a=b"}
	for name, c := range map[string]struct {
		flags      []string
		isFollowed bool
	}{
		"a stranger":         {},
		"a mere balancer":    {flags: []string{"--trusted-proxies", "127.0.0.1"}},
		"beside the proxies": {flags: []string{"--trusted-proxies", "192.0.2.1", "--trust-traceparent"}},
		"a tracing proxy":    {[]string{"--trusted-proxies", "127.0.0.1", "--trust-traceparent"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var batches kit.Log
			s := newTracedStack(t, collectInto(&batches), "TRACES_SAMPLER=parentbased_traceidratio",
				"TRACES_SAMPLER_ARG=1e-12").start(app(t, "site", "prefix: /", "auth: none"), c.flags...)
			b := s.browser()
			seen := b.Get(s.home+"/", forcing...).Seen().Header
			check := dialects["traefik"](b, s.checks, "GET", s.home+"/", forcing...).Want(http.StatusOK)
			for _, header := range []http.Header{seen, check.Header} {
				passed := strings.Join(header["Traceparent"], ",")
				kit.Equal(t, "the header's length", len(passed), len(chosenParent))
				kit.Equal(t, "it has the ID", strings.Contains(passed, chosenTrace), c.isFollowed)
				kit.Equal(t, "it is sampled", strings.HasSuffix(passed, "-01"), c.isFollowed)
			}
			for _, name := range []string{"Tracestate", "B3", "X_b3_sampled"} {
				kit.Equal(t, name+" passes", seen[name] != nil, c.isFollowed)
			}
			kit.Equal(t, "baggage", seen.Get("Baggage"), "a=b")
			if !c.isFollowed {
				kit.Equal(t, "spans", s.metric("gateway_spans_ended_total"), 0)
				return
			}
			server, _ := batches.AwaitSpan(t, "name=GET /;")
			kit.Equal(t, "the parent", server.ParentSpanID, chosenSpan)
			twice := b.Get(s.home+"/", forcing[0], forcing[0]).Seen().Header
			kit.Omits(t, fmt.Sprint(twice), chosenTrace)
		})
	}
}

func TestARatioSamplesItsShare(t *testing.T) {
	t.Parallel()
	s := newTracedStack(t, collectInto(new(kit.Log)), "TRACES_SAMPLER=traceidratio", "TRACES_SAMPLER_ARG=0.25").
		start(app(t, "site", "prefix: /", "auth: none"))
	b, sampled := s.browser(), 0
	for range 300 {
		sampled += strings.Count(b.Get(s.home+"/").Seen().Header.Get("Traceparent")+";", "-01;")
	}
	kit.Between(t, "sampled requests", sampled, 30, 125)
	s.awaitMetric("gateway_spans_exported_total", float64(2*sampled))
}

func TestACheckHasASpanInEveryDialect(t *testing.T) {
	t.Parallel()
	var batches kit.Log
	s := newTracedStack(t, collectInto(&batches)).start(kit.Service("lab", "prefix: /lab"))
	cookies := s.signedIn("viewer").Cookies(s.home)
	for name, check := range dialects {
		method := map[string]string{"traefik": "GET", "nginx": "HEAD", "envoy": "OPTIONS"}[name]
		reply := check(s.browser(), s.checks, method, s.home+"/lab/?key=hunter2", cookies, "Traceparent: "+chosenParent)
		span, _ := batches.AwaitSpan(t, "name="+method+" /lab;", "route=default/lab;", "verdict=allow;", "code=200;")
		kit.Equal(t, "the answer's header", reply.Header.Get("Traceparent"), span.Traceparent())
		kit.Equal(t, "the link", fmt.Sprint(span.Links), "[{"+chosenTrace+"}]")
		kit.Omits(t, span.TraceID, chosenTrace)
	}
	dialects["nginx"](s.browser(), s.checks, "GET", s.home+"/lab/").Want(http.StatusUnauthorized)
	batches.AwaitSpan(t, "verdict=sign-in;", "reason=signed_out;", "status_code=401;")
	kit.Omits(t, batches.String(), "hunter2")
}

func TestWithTracesOffTheirHeadersPassAndNoneIsAdded(t *testing.T) {
	t.Parallel()
	s := newTracedStack(t, collectInto(new(kit.Log)), "SDK_DISABLED=true").
		start(app(t, "site", "prefix: /", "auth: none"), "--access-log")
	seen := s.browser().Get(s.home+"/", "Traceparent: "+chosenParent, "B3: 1").Seen().Header
	kit.Equal(t, "the headers", fmt.Sprint(seen["Traceparent"], seen["B3"]), "["+chosenParent+"] [1]")
	kit.Omits(t, s.browser().Get(s.home+"/").Want(http.StatusOK).Body, "Traceparent")
	s.log.Await(t, `"msg":"request"`)
	kit.Omits(t, s.log.String(), "trace_id")
}

func TestACollectorThatHangsHoldsUpNeitherRequestsNorShutdown(t *testing.T) {
	t.Parallel()
	var calls kit.Log
	s := newTracedStack(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&calls, "called")
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}).start(app(t, "site", "prefix: /", "auth: none"))
	b := s.browser()
	for range 1400 { // whose spans are more than the queue and a batch hold
		b.Get(s.home + "/").Want(http.StatusOK)
	}
	calls.Await(t, "called")
	s.awaitMetric("gateway_spans_ended_total", 2800)
	kit.Equal(t, "exported", s.metric("gateway_spans_exported_total"), 0)
	began := time.Now()
	s.shutDown()
	kit.Between(t, "the time to shut down", time.Since(began), 0, 8*time.Second) // one call may take 10 s
}

func TestACollectorThatRefusesIsLoggedOnceAndWithoutItsAnswer(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := newTracedStack(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Api-Key") == "hunter2,x" {
			calls.Add(1)
		}
		http.Error(w, "wrong key "+r.Header.Get("Api-Key"), http.StatusUnauthorized)
	}, "EXPORTER_OTLP_HEADERS=api-key=hunter2%2Cx").start(app(t, "site", "prefix: /", "auth: none"))
	b := s.browser()
	kit.Eventually(t, func() error {
		b.Get(s.home + "/").Want(http.StatusOK)
		return kit.Differ("it has had three calls", calls.Load() >= 3, true)
	})
	kit.Equal(t, "warnings", strings.Count(s.log.String(), "spans are being lost"), 1)
	kit.Contains(t, s.log.String(), "401 Unauthorized")
	kit.Omits(t, s.log.String(), "hunter2")
}
