package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestCheckNeverSaysOKOfWhatWouldNotBeServed(t *testing.T) {
	good := kit.Service("good", "prefix: /good")
	ingress := kit.Service("shop") + kit.Ingress("shop", "shop.test", []string{"/"})
	classed := func(field string) string {
		return regexp.MustCompile(`ingressClassName: \w+`).ReplaceAllString(ingress, field)
	}
	const workload = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop%s}, spec: {template: {%s}}}\n"
	const annotated = "annotations: {gateway/prefix: /shop}"
	kit.Contains(t, gateway(t, good+ingress, "check", "-"), "ok: 2 routes in 1 file\n"+succeeded)
	for want, manifests := range map[string]string{
		`its class is "nginx", and --ingress-class is "gateway"`: classed("ingressClassName: nginx"),
		"it names no class":                 classed("tls: []"),
		"Deployment default/shop: gateway/": fmt.Sprintf(workload, ", "+annotated, ""),
		"put them on its Service":           fmt.Sprintf(workload, "", "metadata: {"+annotated+"}"),
	} {
		kit.Contains(t, gateway(t, manifests, "check", "-"), want, "error: nothing in the input would be served")
		beside := gateway(t, good+manifests, "check", "-")
		kit.Contains(t, beside, want, "no problem in the rest: 1 route", succeeded)
		kit.Omits(t, beside, "ok:")
		kit.Contains(t, gateway(t, manifests, "check", "-", "-o", "json"), strings.Split(want, `"`)[0])
	}
	for want, manifests := range map[string]string{
		`the host "shop_test!"`:           strings.Replace(ingress, "shop.test", "shop_test!", 1),
		"its annotations publish nothing": kit.Service("bare", "allow-groups: ops"),
		`its port is named "http", and its EndpointSlices have ["web"]`: good +
			strings.Replace(kit.Endpoints("good", "127.0.0.1:1"), "name: http", "name: web", 1),
		"a week is 168h": kit.Service("slow", "prefix: /slow", "timeout: 7d"),
		`line 4 begins "\tname:", where \t is a tab`: "apiVersion: v1\nkind: Secret\nmetadata:\n\tname: hunter2\n",
	} {
		out := gateway(t, manifests, "check", "-")
		kit.Contains(t, out, want)
		kit.Omits(t, out, "ok:", "hunter2")
	}
	kit.Contains(t, gateway(t, "", "serve", "--session-lifetime", "7d"), "--session-lifetime", "a week is 168h")
}

func TestEachPathIsReadOrNamed(t *testing.T) {
	folder := t.TempDir()
	kit.Check(os.Mkdir(folder+"/team", 0o700))
	top := kit.WriteFile(folder, "top.yaml", kit.Service("top", "prefix: /top"))
	kit.WriteFile(folder+"/team", "below.yaml", kit.Service("below", "prefix: /below"))

	kit.Contains(t, gateway(t, "", "check", folder), folder+"/team: this folder was not read", "in the rest: 1 route")
	kit.Contains(t, gateway(t, "", "check", folder, folder+"/team"), "ok: 2 routes")
	kit.Contains(t, gateway(t, "", "routes", "--manifests", folder), "/team", "default/top")
	kit.Contains(t, gateway(t, "", "routes", "--manifests", top, "--manifests", folder+"/team", "--manifests", folder),
		"default/top", "default/below", succeeded)
}

func TestExplainSaysWhatItWasNotGivenAndWhereTheRequestGoes(t *testing.T) {
	file := kit.WriteFile(t.TempDir(), "all.yaml", kit.Endpoints("lab", "127.0.0.1:1", "127.0.0.2:1")+
		kit.Service("lab", "prefix: /lab,/other", "strip-prefix: true", "rate-limit: 60/m", "deny-cidrs: 10.0.0.0/8",
			"allow-machines: ci:*", "allow-users: a")+
		kit.Service("old")+kit.NginxIngress("old", "old.test", "/v1/(.*)", "use-regex: true", "rewrite-target: /api/$1"))
	explain := func(words string) string {
		return gateway(t, "", append(strings.Fields("explain "+words), "--manifests", file, "--url=https://a.test")...)
	}
	const notApplied, admitted = "--allow- flags for this caller was given", "The global rules and the route's admit"
	unsure := explain("/lab/x?y --user a")
	kit.Contains(t, unsure, notApplied, "Add --from.", "a.test/lab\n", " /x?y\n", "default/lab:http with 2 endpoints",
		"a limit of 1 requests a second")
	kit.Omits(t, unsure, admitted)
	sure := explain("/lab --user a --allow-users a --from 192.0.2.1")
	kit.Contains(t, sure, admitted)
	kit.Omits(t, sure, "Note:")
	kit.Contains(t, explain("/lab --user a --from 10.1.1.1"), "closed to your network")
	kit.Contains(t, explain("/lab --machine ci:job --allow-users a --from 192.0.2.1"), notApplied,
		"The route's rules admit ci:job")
	kit.Contains(t, explain("/lab --machine ci:job --allow-machines ci:other"), "do not admit the machine ci:job")
	kit.Contains(t, explain("old.test/v1/items --user a"), "old.test ~ /v1/(.*)", " /api/items\n")
	kit.Contains(t, explain("/nothing --user a"), "add --gateway-api", "--ingress-class gateway")
}
