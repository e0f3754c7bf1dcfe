package translate_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/translate/service"
	"github.com/gateway/gateway/test/kit"
)

const (
	nginxPrefix       = kit.NginxPrefix
	legacyNginxPrefix = "ingress.kubernetes.io/"
	traefikPrefix     = "traefik.ingress.kubernetes.io/"
	omniPrefix        = "omni-kube-service-exposer.sidero.dev/"
)

var options = translate.Options{Home: "apps.test", Listeners: map[string]bool{"db": true}, Omni: true,
	IngressClass: "gateway", IngressAuth: routes.AuthRequired}

func meta(annotations ...string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: "team", Name: "app", Labels: map[string]string{"tier": "gold"}}
	kit.Check(json.Unmarshal([]byte(kit.Annotations(annotations...)), &m.Annotations))
	return m
}

func newService(annotations ...string) *corev1.Service {
	ports := []corev1.ServicePort{{Name: "metrics", Port: 9090}, {Name: "http", Port: 80}}
	return &corev1.Service{ObjectMeta: meta(annotations...), Spec: corev1.ServiceSpec{Ports: ports}}
}

// others is a cluster with every Service and no Secret.
type others struct{}

func (others) Service(routes.Object) *corev1.Service          { return newService() }
func (others) LastCertificate(routes.Object) *tls.Certificate { return nil }
func (others) ConfigMap(routes.Object) *corev1.ConfigMap      { return nil }
func (others) Admits(string, string) bool                     { return true }
func (others) Secret(routes.Object) *corev1.Secret            { return nil }
func (others) IngressClass(string) *networkingv1.IngressClass { return nil }

func (others) OldestWith(translate.Trait, string, string) *translate.Neighbour { return nil }

func (others) EachOldestWith(translate.Trait, string) iter.Seq[*translate.Neighbour] {
	return noNeighbours
}

func (others) Canaries(string, string, string) iter.Seq[*translate.Neighbour] { return noNeighbours }

func noNeighbours(func(*translate.Neighbour) bool) {}

func translated(annotations ...string) *routes.Declaration {
	return service.Translate(newService(annotations...), nil, others{}, options)
}

func ingressWith(path string, annotations ...string) *routes.Declaration {
	to := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "app",
		Port: networkingv1.ServiceBackendPort{Number: 80}}}
	rule := networkingv1.IngressRule{Host: "a.test"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: path, Backend: to}}}
	return ingress.Translate(&networkingv1.Ingress{ObjectMeta: meta(annotations...),
		Spec: networkingv1.IngressSpec{IngressClassName: new("gateway"), Rules: []networkingv1.IngressRule{rule}}},
		others{}, options)
}

func tableOf(declarations ...*routes.Declaration) *routes.Table {
	b := routes.NewBuilder(routes.Limits{HostNamespaces: map[string]routes.Namespaces{routes.AnyHost: {"*"}}})
	for _, declaration := range declarations {
		b.Set(declaration.Source.SourceKey, declaration)
	}
	table, _ := b.Build()
	return table
}

func at(host, path string) *request.Request { return &request.Request{Hostname: host, Path: path} }

func match(r *routes.Declaration, host, path string) *routes.Route {
	return tableOf(r).Match(at(host, path)).Route
}

func messages(r *routes.Declaration) (all string) {
	for _, p := range r.Outcomes {
		if p.IsProblem() {
			all += string(p.Reason) + ": " + p.Message + "\n"
		}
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
		kit.Equal(t, "problems of "+clean, messages(want), "")
		for _, line := range typed {
			if got := translated("exact: /x", line); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %+v %s, want %+v", line, got.Rules[0], messages(got), want.Rules[0])
			}
		}
	}
}

func TestAMistakeKeepsThePlaceAndNamesTheFix(t *testing.T) {
	for line, fix := range map[string]string{
		"alow-groups: ops":           "did you mean gateway/allow-groups?",
		"Gateway/Auth: none":         "did you mean gateway/auth?",
		"allow-groups.api: ops":      `a route named "api"`,
		"allow-groups: ":             "the list is empty",
		"allow-users: [a]":           "JSON array",
		"allow-users: *":             "no wildcards",
		"allow-groups: - ops\n- dev": "no dashes",
		"auth: no":                   "required, optional or none",
		"timeout: -1":                "such as 30s",
		"max-body: 50m":              "50Mi",
		"max-body: 1e999999999":      "50Mi",
		"port: web":                  "metrics:9090, http:80",
		"allow-cidrs: 10.0.0/8":      "CIDR block",
		"allow-origins: *":           "no path or wildcard",
		"enabled: no":                `"true" or "false"`,
		"backend-protocol: grpc":     "gRPC is h2c",
		"backend-ca-secret: ca":      "backend-protocol: https",
		"sni: a.test":                "tcp kind",
		"exact: /_oauth/x":           "reserved",
		"exact: /{label:none}":       "add the label",
		"exact: /a/../b":             "plain path",
		"exact: https://a.test/b":    "only the path",
	} {
		result := translated("prefix: /app", line)
		key, _, _ := strings.Cut(line, ":")
		kit.Contains(t, messages(result), "RouteBroken", key, fix)
		if route := match(result, "apps.test", "/app"); route == nil || !route.Broken() {
			t.Errorf("with %q, /app takes %+v", line, route)
		}
	}
	kit.Contains(t, messages(translated("prefix: /app", "auth: none", "allow-users: a")), "RouteBroken", "remove one")
	kit.Contains(t, messages(translated("listener: db")), "RouteBroken", "gateway/auth: none")
}

func TestARuleInTheWrongPlaceIsNotPassedOver(t *testing.T) {
	for _, name := range []string{"gatway/allow-groups", "gateway.io/allow-users", "gateway.allow-cidrs", "allow-groups"} {
		s := newService("prefix: /app")
		s.Annotations[name] = "ops"
		kit.Contains(t, messages(service.Translate(s, nil, others{}, options)), "RouteBroken: "+name,
			"did you mean gateway/allow-")
		kit.Equal(t, name+" is kept from a cluster", service.Reads(name), true)
	}
	s := newService("prefix: /app", "other.example/allow-groups: a")
	kit.Equal(t, "problems with another program's rule", messages(service.Translate(s, nil, others{}, options)), "")
	s.Labels["gateway/allow-groups"] = "ops"
	kit.Contains(t, messages(service.Translate(s, nil, others{}, options)), "RouteBroken", "move it to annotations")
}

func TestAnUnreadablePlaceKeepsTheLastOneClosed(t *testing.T) {
	result := translated("prefix: /admin")
	for _, line := range []string{"prefix: /ad min", "location: /admin", "prefix: "} {
		result = service.Translate(newService(line), result, others{}, options)
		if route := match(result, "apps.test", "/admin"); route == nil || !route.Broken() {
			t.Errorf("after %q, /admin takes %+v", line, route)
		}
	}
	for _, line := range []string{"prefx: /admin", "prefix: /admin/*"} {
		guarded := match(translated(line), "apps.test", "/admin") != nil
		kit.Equal(t, "with no last place, "+line+" guards /admin", guarded, true)
	}
	kit.Equal(t, "routes once it is disabled",
		len(service.Translate(newService("prefix: /admin", "enabled: false"), result, others{}, options).Rules), 0)
}

func TestNamedRoutesInheritAllButThePlace(t *testing.T) {
	result := translated("prefix: /app", "timeout: 5s", "exact.health: /healthz", "auth.health: none",
		"port.health: metrics")
	health := match(result, "apps.test", "/healthz")
	kit.Equal(t, "timeout", health.Action.Timeouts.Response, 5*time.Second)
	kit.Equal(t, "port", health.Action.Backend().PortName, "metrics")
	kit.Equal(t, "prefixes", slices.ContainsFunc(health.Matches, func(m routes.Match) bool { return !m.IsExact() }), false)
	kit.Equal(t, "auth of the plain route", match(result, "apps.test", "/app").Policy.Auth, routes.AuthRequired)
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
		kit.Equal(t, icon, translated("prefix: /", "icon: "+icon).Rules[0].Card.Icon, "data:image/svg+xml;base64,"+plain)
	}
	for icon, cause := range map[string]string{
		"<html/>":              "SVG",
		"https://a.test/i.svg": "SVG",
		packed("<svg>" + strings.Repeat(" ", 8<<20) + "</svg>"): "32 KiB",
	} {
		result := translated("prefix: /", "icon: "+icon)
		kit.Contains(t, messages(result), "SettingIgnored", cause)
		kit.Equal(t, "broken", result.Rules[0].Broken(), false)
	}
}

func TestOmniPortsBecomeSubdomains(t *testing.T) {
	result := translated(omniPrefix+"port: 30443:http, 30080, 0", omniPrefix+"prefix: first",
		omniPrefix+"label-30443: Second")
	kit.Equal(t, "the lowest host port's backend", match(result, "first.apps.test", "/").Action.Backend().PortName,
		"metrics")
	kit.Contains(t, messages(result), "SettingIgnored", `" 0"`)
	second := result.Rules[slices.IndexFunc(result.Rules, func(s *routes.Rule) bool { return s.ID.Name == "omni-30443" })]
	kit.Equal(t, "backend", second.Action.Backend().PortName, "http")
	kit.Equal(t, "title", second.Card.Title, "Second")
	kit.Equal(t, "the alias, which users have bookmarked", second.Matches[0].Host, "46bfs2nodj.apps.test")
}

func TestAnIngressThatCannotBeHonouredRefuses(t *testing.T) {
	for _, line := range []string{nginxPrefix + "auth-url: https://a.other.svc", nginxPrefix + "enable-modsecurity: true",
		nginxPrefix + "configuration-snippet: limit_except GET { deny all; }", nginxPrefix +
			"denylist-source-range: 10.0.0.0/88",
		nginxPrefix + "auth-type: digest",
		nginxPrefix + "whitelist-source-range: office", legacyNginxPrefix + "auth-type: basic",
		traefikPrefix + "router.middlewares: a@file", "prefix: /x"} {
		kit.Equal(t, line+" breaks it", match(ingressWith("/app", line), "a.test", "/app").Broken(), true)
	}
	for pattern, path := range map[string]string{
		"/a/b(/|$)(.*)":      "/a/b/x",
		"/admin/.+":          "/admin/users",
		"/api/v[0-9]+/admin": "/api/v1/admin",
		"/admin.*":           "/admin/x",
	} {
		route := match(ingressWith(pattern), "a.test", path)
		kit.Equal(t, pattern+" closes "+path, route != nil && route.Broken(), true)
	}
	kit.Contains(t, messages(ingressWith("/", "allow-cidrs: 10.0.0.0/8",
		nginxPrefix+"whitelist-source-range: 10.0.0.0/9")), "both set")
	kit.Equal(t, "idle limit", ingressWith("/", nginxPrefix+"proxy-send-timeout: 90").Rules[0].Action.Timeouts.Idle,
		90*time.Second)
	kit.Equal(t, "routes of a canary", len(ingressWith("/", nginxPrefix+"canary: true").Rules), 0)
}

func FuzzAnnotations(f *testing.F) {
	for _, key := range translate.Keys() {
		f.Add("gateway/"+key, `["/a", "{name}"]`)
		f.Add("gateway/"+key+".x", "a.test, 10")
	}
	f.Add(omniPrefix+"port", "1:http,2")
	f.Add("gateway/icon", packed("<svg/>"))
	f.Add(nginxPrefix+"proxy-body-size", "8m")
	f.Fuzz(func(t *testing.T, name, value string) {
		line := name + ": " + value
		for _, result := range []*routes.Declaration{
			translated("prefix: /app", "allow-groups: ops", line), ingressWith(value, "allow-groups: ops", line),
		} {
			for _, spec := range result.Rules {
				if spec.Broken() && !strings.Contains(messages(result), "RouteBroken") {
					t.Errorf("%q breaks a route, and no problem says so", line)
				}
				if !spec.Broken() && (spec.Policy.Open() || spec.Policy.Allow.Anyone) {
					t.Errorf("%q lifts the group rule: %+v", line, spec.Policy)
				}
			}
			match(result, "apps.test", "/app")
		}
	})
}

func TestVeryManyAnnotationsAreEachRead(t *testing.T) {
	const count = 800
	var good, bad []string
	for i := range count {
		good = append(good, fmt.Sprintf("prefix.r%d: /r%[1]d", i), fmt.Sprintf("public-paths.r%d: /r%[1]d/open", i))
		bad = append(bad, fmt.Sprintf("prefix.r%d: /bad%[1]d", i), fmt.Sprintf("zzz%d: x", i))
	}
	first := translated(good...)
	kit.Equal(t, "rules and problems", fmt.Sprint(len(first.Rules), len(first.Outcomes)), "800 0")
	second := service.Translate(newService(bad...), first, others{}, options)
	kit.Equal(t, "with the former places kept closed", fmt.Sprint(len(second.Rules), len(second.Outcomes)), "1600 10")
}
