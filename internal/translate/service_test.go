package translate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/test/kit"
)

const nginxPrefix = "nginx." + legacyNginxPrefix

var options = Options{Home: "apps.test", Listeners: map[string]bool{"db": true}, Omni: true, IngressClass: "gateway", IngressAuth: routes.AuthRequired}

func meta(annotations ...string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: "team", Name: "app", Labels: map[string]string{"tier": "gold"}}
	kit.Check(json.Unmarshal([]byte(kit.Annotations(annotations...)), &m.Annotations))
	return m
}

func service(annotations ...string) *corev1.Service {
	return &corev1.Service{ObjectMeta: meta(annotations...), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "metrics", Port: 9090}, {Name: "http", Port: 80}}}}
}

// others is a cluster with every Service and no Secret.
type others struct{}

func (others) Service(routes.Object) *corev1.Service          { return service() }
func (others) Secret(routes.Object) *corev1.Secret            { return nil }
func (others) IngressClass(string) *networkingv1.IngressClass { return nil }

func translated(annotations ...string) Result {
	return Service(service(annotations...), Result{}, others{}, options)
}

func ingressWith(path string, annotations ...string) Result {
	to := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "app", Port: networkingv1.ServiceBackendPort{Number: 80}}}
	rule := networkingv1.IngressRule{Host: "a.test"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: path, Backend: to}}}
	return Ingress(&networkingv1.Ingress{ObjectMeta: meta(annotations...),
		Spec: networkingv1.IngressSpec{IngressClassName: new("gateway"), Rules: []networkingv1.IngressRule{rule}}}, others{}, options)
}

func (r Result) match(host, path string) *routes.Route {
	table, _ := routes.Compile(r.Specs, routes.Limits{})
	return table.Match("", host, path).Route
}

func (r Result) messages() (all string) {
	for _, p := range r.Problems {
		all += string(p.Reason) + ": " + p.Message + "\n"
	}
	return all
}

func TestAnnotationsAsPeopleTypeThemMeanTheSame(t *testing.T) {
	for clean, typed := range map[string][]string{
		"prefix: /a":              {"prefix: a", "prefix:  /a/ ", "prefix: /a\n", `prefix: ["/a"]`, "prefix: /%61"},
		"host: a.test,b.test":     {"host: A.Test. , b.test,", "host: a.test\r\nb.test\r\n"},
		"prefix: /team/app/gold":  {"prefix: /{namespace}/{ Name }/{label: tier}"},
		"auth: none":              {"auth: None"},
		"strip-prefix: true":      {"strip-prefix: TRUE "},
		"timeout: 90s":            {"timeout: 90", "timeout: 1m 30S"},
		"max-body: 1Mi":           {"max-body: 1048576", "max-body: 1 Mi"},
		"port: http":              {"port: 80", "port: HTTP"},
		"allow-cidrs: 10.0.0.0/8": {"allow-cidrs: 10.1.2.3/8"},

		"allow-email-domains: a.test":   {"allow-email-domains: @A.test"},
		"allow-origins: https://a.test": {"allow-origins: https://A.test:443/"},
	} {
		want := translated("exact: /x", clean)
		kit.Equal(t, "problems of "+clean, want.messages(), "")
		for _, line := range typed {
			if got := translated("exact: /x", line); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %+v %s, want %+v", line, got.Specs[0], got.messages(), want.Specs[0])
			}
		}
	}
}

func TestAMistakeKeepsThePlaceAndNamesTheFix(t *testing.T) {
	for line, fix := range map[string]string{
		"alow-groups: ops": "did you mean gateway/allow-groups?", "Gateway/Auth: none": "did you mean gateway/auth?", "allow-groups.api: ops": `a route named "api"`,
		"allow-groups: ": "the list is empty", "allow-users: [a]": "JSON array", "allow-users: *": "no wildcards", "allow-groups: - ops\n- dev": "no dashes", "auth: no": "required, optional or none", "timeout: -1": "such as 30s",
		"max-body: 50m": "50Mi", "max-body: 1e999999999": "50Mi", "port: web": "metrics:9090, http:80", "allow-cidrs: 10.0.0/8": "CIDR block",
		"allow-origins: *": "no path or wildcard", "enabled: no": `"true" or "false"`, "backend-protocol: grpc": "gRPC is h2c",
		"backend-ca-secret: ca": "backend-protocol: https", "sni: a.test": "tcp kind", "exact: /_oauth/x": "reserved", "exact: /{label:none}": "add the label",
		"exact: /a/../b": "plain path", "exact: https://a.test/b": "only the path",
	} {
		result := translated("prefix: /app", line)
		key, _, _ := strings.Cut(line, ":")
		kit.Contains(t, result.messages(), "RouteBroken", key, fix)
		if route := result.match("apps.test", "/app"); route == nil || !route.Broken() {
			t.Errorf("with %q, /app takes %+v", line, route)
		}
	}
	kit.Contains(t, translated("prefix: /app", "auth: none", "allow-users: a").messages(), "RouteBroken", "remove one")
	kit.Contains(t, translated("listener: db").messages(), "RouteBroken", "gateway/auth: none")
}

func TestARuleInTheWrongPlaceIsNotPassedOver(t *testing.T) {
	for _, name := range []string{"gatway/allow-groups", "gateway.io/allow-users", "gateway.allow-cidrs", "allow-groups"} {
		s := service("prefix: /app")
		s.Annotations[name] = "ops"
		kit.Contains(t, Service(s, Result{}, others{}, options).messages(), "RouteBroken: "+name, "did you mean gateway/allow-")
		kit.Equal(t, name+" is kept from a cluster", IsRead(name), true)
	}
	s := service("prefix: /app", "other.example/allow-groups: a")
	kit.Equal(t, "problems with another program's rule", Service(s, Result{}, others{}, options).messages(), "")
	s.Labels["gateway/allow-groups"] = "ops"
	kit.Contains(t, Service(s, Result{}, others{}, options).messages(), "RouteBroken", "move it to annotations")
}

func TestAnUnreadablePlaceKeepsTheLastOneClosed(t *testing.T) {
	result := translated("prefix: /admin")
	for _, line := range []string{"prefix: /ad min", "location: /admin", "prefix: "} {
		result = Service(service(line), result, others{}, options)
		if route := result.match("apps.test", "/admin"); route == nil || !route.Broken() {
			t.Errorf("after %q, /admin takes %+v", line, route)
		}
	}
	for _, line := range []string{"prefx: /admin", "prefix: /admin/*"} {
		kit.Equal(t, "with no last place, "+line+" guards /admin", translated(line).match("apps.test", "/admin") != nil, true)
	}
	kit.Equal(t, "routes once it is disabled", len(Service(service("prefix: /admin", "enabled: false"), result, others{}, options).Specs), 0)
}

func TestNamedRoutesInheritAllButThePlace(t *testing.T) {
	result := translated("prefix: /app", "timeout: 5s", "exact.health: /healthz", "auth.health: none", "port.health: metrics")
	health := result.match("apps.test", "/healthz")
	kit.Equal(t, "timeout", health.Timeouts.Response, 5*time.Second)
	kit.Equal(t, "port", health.Backend.PortName, "metrics")
	kit.Equal(t, "prefixes", len(health.Prefixes), 0)
	kit.Equal(t, "auth of the plain route", result.match("apps.test", "/app").Policy.Auth, routes.AuthRequired)
}

func packed(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	kit.Must(w.Write([]byte(text)))
	kit.Check(w.Close())
	return base64.StdEncoding.EncodeToString(zipped.Bytes())
}

func TestABadIconOnlyWarns(t *testing.T) {
	const svg = `<svg xmlns="http://www.w3.org/2000/svg"/>`
	plain := base64.StdEncoding.EncodeToString([]byte(svg))
	for _, icon := range []string{svg, plain, packed(svg), "data:image/svg+xml;base64," + plain} {
		kit.Equal(t, icon, translated("prefix: /", "icon: "+icon).Specs[0].Card.Icon, "data:image/svg+xml;base64,"+plain)
	}
	for icon, cause := range map[string]string{"<html/>": "SVG", "https://a.test/i.svg": "SVG", packed("<svg>" + strings.Repeat(" ", 8<<20) + "</svg>"): "32 KiB"} {
		result := translated("prefix: /", "icon: "+icon)
		kit.Contains(t, result.messages(), "SettingIgnored", cause)
		kit.Equal(t, "broken", result.Specs[0].Broken(), false)
	}
}

func TestOmniPortsBecomeSubdomains(t *testing.T) {
	result := translated(omniPrefix+"port: 30443:http, 30080, 0", omniPrefix+"prefix: first", omniPrefix+"label-30443: Second")
	kit.Equal(t, "the lowest host port's backend", result.match("first.apps.test", "/").Backend.PortName, "metrics")
	kit.Contains(t, result.messages(), "SettingIgnored", `" 0"`)
	second := result.Specs[slices.IndexFunc(result.Specs, func(s *routes.Spec) bool { return s.Name == "omni-30443" })]
	kit.Equal(t, "backend", second.Backend.PortName, "http")
	kit.Equal(t, "title", second.Card.Title, "Second")
	kit.Equal(t, "the alias, which users have bookmarked", second.Hosts[0], "46bfs2nodj.apps.test")
}

func TestAnIngressThatCannotBeHonouredRefuses(t *testing.T) {
	for _, line := range []string{nginxPrefix + "auth-url: https://a.test", nginxPrefix + "configuration-snippet: deny all;", nginxPrefix + "denylist-source-range: 10.0.0.0/8",
		nginxPrefix + "whitelist-source-range: office", legacyNginxPrefix + "auth-type: basic", traefikPrefix + "router.middlewares: a@file", "prefix: /x"} {
		kit.Equal(t, line+" breaks it", ingressWith("/app", line).match("a.test", "/app").Broken(), true)
	}
	for pattern, path := range map[string]string{"/a/b(/|$)(.*)": "/a/b/x", "/admin/.+": "/admin/users", "/api/v[0-9]+/admin": "/api/v1/admin", "/admin.*": "/admin/x"} {
		route := ingressWith(pattern).match("a.test", path)
		kit.Equal(t, pattern+" closes "+path, route != nil && route.Broken(), true)
	}
	kit.Contains(t, ingressWith("/", "allow-cidrs: 10.0.0.0/8", nginxPrefix+"whitelist-source-range: 10.0.0.0/9").messages(), "both set")
	kit.Equal(t, "idle limit", ingressWith("/", nginxPrefix+"proxy-send-timeout: 90").Specs[0].Timeouts.Idle, 90*time.Second)
	kit.Equal(t, "routes of a canary", len(ingressWith("/", nginxPrefix+"canary: true").Specs), 0)
}

func FuzzAnnotations(f *testing.F) {
	for _, key := range knownKeys {
		f.Add(annotationPrefix+key, `["/a", "{name}"]`)
		f.Add(annotationPrefix+key+".x", "a.test, 10")
	}
	f.Add(omniPrefix+"port", "1:http,2")
	f.Add("gateway/icon", packed("<svg/>"))
	f.Add(nginxPrefix+"proxy-body-size", "8m")
	f.Fuzz(func(t *testing.T, name, value string) {
		line := name + ": " + value
		for _, result := range []Result{translated("prefix: /app", "allow-groups: ops", line), ingressWith(value, "allow-groups: ops", line)} {
			for _, spec := range result.Specs {
				if spec.Broken() && !strings.Contains(result.messages(), "RouteBroken") {
					t.Errorf("%q breaks a route, and no problem says so", line)
				}
				if !spec.Broken() && (spec.Policy.Open() || spec.Policy.Allow.Anyone) {
					t.Errorf("%q lifts the group rule: %+v", line, spec.Policy)
				}
			}
			result.match("apps.test", "/app")
		}
	})
}
