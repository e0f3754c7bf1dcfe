package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/test/kit"
)

// gateway runs a command, and returns its output and error. A server that starts stops at once.
func gateway(t *testing.T, stdin string, args ...string) string {
	var out kit.Log
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env := server.Env{Stdout: &out, Stderr: &out, Listen: func(string) (net.Listener, error) {
		cancel()
		return net.Listen("tcp", "127.0.0.1:0")
	}}
	err := run(ctx, args, strings.NewReader(stdin), env)
	return fmt.Sprint(out.String(), "error: ", err)
}

const succeeded = "error: <nil>"

func TestABadFlagStopsTheStartWithItsNameAndTheFix(t *testing.T) {
	const (
		base     = "serve --no-cluster --drain-delay 0s --url https://apps.test "
		provider = base + "--oidc-issuer http://127.0.0.1:1 --oidc-client-id id "
		complete = provider + "--allow-anyone --cookie-secret 0123456789abcdef0123456789abcdef "
	)
	kit.Contains(t, gateway(t, "", strings.Fields(complete)...), succeeded)
	for args, want := range map[string]string{
		"serve --no-cluster":                                "--url is required; give the address",
		base + "--url apps.test/x":                          `--url is "apps.test/x": write an origin`,
		base + "--listner x":                                `did you mean one of "--listener"`,
		base + "--listener ssh=:22":                         `--listener is "ssh=:22": write NAME=PROTO://ADDR`,
		base + "--trusted-proxies 10.0.0":                   `--trusted-proxies has "10.0.0": write a CIDR`,
		base + "--proxy-protocol":                           "--proxy-protocol needs --trusted-proxies",
		base + "--tls-cert a.pem":                           "--tls-cert and --tls-key go in pairs",
		base + "--host-namespaces a.test":                   "write HOST=NS,NS",
		base + "--session-lifetime 12":                      "--session-lifetime: expected duration",
		base + "--manifests x":                              "--no-cluster says that there is none; remove one",
		provider:                                            "set --allow-groups, --allow-users",
		provider + "--allow-anyone":                         "--cookie-secret is required",
		provider + "--allow-anyone --cookie-secret hunter2": "--cookie-secret: secret 1 has 7 characters and needs 32",
		complete + "--allow-groups ops":                     "--allow-anyone would undo",
		complete + "--cookie-domain other.test":             "the host of --url, is not in",
		complete + "--cookie-domain com":                    "a domain of your own",
		complete + "--oidc-issuer id.test":                  "starts with https://",
		complete + "--oidc-client-secret-file /none":        "--oidc-client-secret-file: open /none",
		"serve --url https://a.test --kubeconfig /none":     "--kubeconfig",
		"demo --listen :8080":                               "only a loopback address",
		"demo --listen 192.0.2.1:8080":                      "only a loopback address",
		"sessions revoke":                                   "say which sessions",
	} {
		out := gateway(t, "", strings.Fields(args)...)
		kit.Contains(t, out, want)
		kit.Omits(t, out, succeeded, "hunter2")
	}
}

func TestFlagsComeFromTheEnvironmentAndKubernetesVariablesDoNoHarm(t *testing.T) {
	for name, value := range map[string]string{
		"GATEWAY_URL":          "https://apps.test",
		"GATEWAY_NO_CLUSTER":   "true",
		"GATEWAY_LOG_FORMAT":   "json",
		"GATEWAY_DRAIN_DELAY":  "0s",
		"GATEWAY_PORT":         "tcp://10.96.0.9:80",
		"GATEWAY_SERVICE_HOST": "10.96.0.9",
		"GATEWAY_SERVICE_PORT": "80",
	} {
		t.Setenv(name, value)
	}
	kit.Contains(t, gateway(t, "", "serve"), `"msg":"listening"`, succeeded)
}

var manifests = kit.Service("wiki", "prefix: /wiki", "allow-groups: ops", "public-paths: /wiki/help") +
	kit.Endpoints("wiki", "127.0.0.1:1")

func TestCheckNamesTheFileObjectKeyValueAndFix(t *testing.T) {
	kit.Contains(t, gateway(t, manifests, "check", "-"), "ok: 1 route in 1 file", succeeded)
	folder := t.TempDir()
	kit.WriteFile(folder, "a.yaml", manifests+kit.Service("slow", "prefix: /slow", "timeout: soon"))
	kit.WriteFile(folder, "b.yaml", kit.Service("wiki2", "prefix: /wiki"))
	kit.WriteFile(folder, "c.yaml", "kind: [")
	kit.Contains(t, gateway(t, "", "check", folder),
		`a.yaml: Service default/slow: gateway/timeout is "soon": write a duration`,
		"b.yaml: Service default/wiki2: gateway.example/wiki is already routed",
		"c.yaml: line 1",
		"error: 3 problems")
	kit.Contains(t, gateway(t, "", "check", "-"), "no Kubernetes object", "error: 1 problem")
	kit.Contains(t, gateway(t, "", "check", t.TempDir()), "has no .yaml", "error: 1 problem")
}

func TestRoutesAndExplainShowWhatTheServerWouldDo(t *testing.T) {
	file := kit.WriteFile(t.TempDir(), "a.yaml", manifests+kit.Service("typo", "prefix: /typo", "auht: none"))
	source := []string{"--url", "https://apps.test", "--manifests", file}
	for args, want := range map[string][]string{
		"routes": {
			"apps.test/wiki  default/wiki  1", "groups ops", "no one (broken)", "did you mean gateway/auth?",
		},
		"routes -o json":                           {`"allowGroups": [`, `"reason": "RouteBroken"`},
		"explain /wiki":                            {"default/wiki", "sign-in (signed_out)"},
		"explain /wiki/help":                       {"allow (public)"},
		"explain /wiki --user u --group a,ops":     {"allow (admitted)"},
		"explain /wiki --user u --group a -o json": {`"verdict": "deny"`, "the route's rules do not admit u"},
		"explain /wiki/help/../x --group ops":      {"deny (ambiguous_path)"},
		"explain /typo --user u":                   {"deny (broken_route)", "gateway/auht"},
		"explain apps.test/none --user u":          {"deny (no_route)"},
	} {
		kit.Contains(t, gateway(t, "", append(strings.Fields(args), source...)...), append(want, succeeded)...)
	}
}

func TestCompletionOffersCommandsAndFlags(t *testing.T) {
	script := strings.TrimSuffix(gateway(t, "", "completion", "bash"), succeeded)
	for words, want := range map[string]string{
		"ses":             "sessions",
		"sessions r":      "revoke",
		"serve --oidc-is": "--oidc-issuer",
	} {
		complete := "COMP_WORDS=(gateway " + words + "); COMP_CWORD=$((${#COMP_WORDS[@]}-1)); _gateway; echo -n $COMPREPLY"
		out := kit.Must(exec.Command("bash", "-c", script+complete).CombinedOutput())
		kit.Equal(t, words, string(out), want)
	}
}

func TestKeygenMakesANewUsableSecret(t *testing.T) {
	secret, _, _ := strings.Cut(gateway(t, "", "keygen"), "\n")
	kit.Equal(t, "long enough", len(secret) >= 32, true)
	kit.Omits(t, gateway(t, "", "keygen"), secret)
}
