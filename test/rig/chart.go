package rig

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/test/kit"
)

// HelmTemplate returns the command that renders the chart.
func HelmTemplate(args ...string) []string {
	return append([]string{"helm", "template", "gateway", Path("deploy/chart"), "--include-crds"}, args...)
}

type podSpec struct {
	ServiceAccountName string `yaml:"serviceAccountName"`
	Containers         []struct {
		Args   []string
		Env    []struct{ Name, Value string }
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
}

// providersOf returns the file of further providers in a rendered chart, or "".
func providersOf(rendered string) string {
	var configMap struct{ Data map[string]string }
	for _, object := range Objects(rendered) {
		if object.Kind == "ConfigMap" {
			kit.Check(yaml.Unmarshal([]byte(object.Text), &configMap))
		}
	}
	return configMap.Data["providers.yaml"]
}

// RunChart does what a kubelet would for a rendered chart: it runs the binary
// at an address, with the pod's args, environment, volumes and token.
func (c *Cluster) RunChart(t testing.TB, namespace, rendered, ip string) *Gateway {
	objects := Objects(rendered)
	var deployment struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	index := slices.IndexFunc(objects, func(o Object) bool { return o.Kind == "Deployment" })
	kit.Check(yaml.Unmarshal([]byte(objects[index].Text), &deployment))
	pod, certificate := deployment.Spec.Template.Spec, kit.Issue("default", "apps.example.com", "platform.example.com")
	volumes := map[string]map[string]string{
		"secret": {"client-secret": ClientSecret, "cookie-secret": CookieSecret + "\n"},
		"tls":    {"tls.crt": certificate.PEM, "tls.key": certificate.KeyPEM},
		"ca":     {"ca.crt": kit.CA().PEM},
		"token":  {"token": c.Token(namespace, pod.ServiceAccountName), "ca.crt": kit.CA().PEM, "namespace": namespace},
	}
	folders := map[string]string{}
	for name, files := range volumes {
		folders[name] = t.TempDir()
		for file, content := range files {
			kit.WriteFile(folders[name], file, content)
		}
	}
	container := pod.Containers[0]
	var paths []string
	folders["providers"] = t.TempDir()
	for _, mount := range container.Mounts {
		paths = append(paths, mount.Path, folders[mount.Name])
	}
	relocate := strings.NewReplacer(paths...).Replace
	mountProviders := func(rendered string) {
		kit.WriteFile(folders["providers"], "providers.yaml", relocate(providersOf(rendered)))
	}
	mountProviders(rendered)
	words := []string{
		"KUBERNETES_SERVICE_HOST=" + c.IP,
		"KUBERNETES_SERVICE_PORT=6443",
		"GATEWAY_PORT=tcp://10.96.0.9:80",
		"GATEWAY_SERVICE_HOST=10.96.0.9",
		"GATEWAY_SERVICE_PORT=80",
	}
	for _, variable := range container.Env {
		words = append(words, variable.Name+"="+variable.Value)
	}
	words = append(words, "unshare", "--mount", "sh", "-ec",
		`mount -t tmpfs none /var/run; mkdir -p /var/run/secrets/kubernetes.io; `+
			`ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount; exec "$@"`,
		folders["token"], Path("bin/e2e/gateway"))
	for _, arg := range container.Args {
		arg = relocate(arg)
		// All pods share this network, where a listener on every address would take its port from the others.
		words = append(words, strings.NewReplacer("://:", "://"+ip+":", "listen=:8443", "listen="+ip+":8443").Replace(arg))
	}
	if !slices.Contains(words, "--listen=off") {
		words = append(words, "--listen="+ip+":8080")
	}
	words = append(words, "--admin-listen="+ip+":9090")
	g := &Gateway{
		Process:  Start(t, words...).AwaitStatus("http://"+ip+":9090/readyz", http.StatusOK),
		Admin:    "http://" + ip + ":9090",
		Rendered: rendered,
		Remount:  mountProviders,
	}
	t.Cleanup(func() {
		if !g.MayLackRights {
			kit.Omits(t, g.Log.String(), "forbidden", "RBAC", `"level":"ERROR"`)
		}
	})
	return g
}

// InstallChart installs the chart as gateway/gateway, runs its replicas, and makes them the endpoints of its Service.
func (c *Cluster) InstallChart(values string, replicas int) (gateways []*Gateway) {
	rendered := Run(c.t, HelmTemplate("--namespace", "gateway", "--set", "existingSecret=s,"+values)...)
	c.Apply(Namespace("gateway"))
	for _, object := range Objects(rendered) {
		if object.Kind != "Deployment" {
			c.Apply(object.Text)
		}
	}
	for range replicas {
		gateways = append(gateways, c.RunChart(c.t, "gateway", rendered, PodIP()))
	}
	c.SetReplicas(gateways...)
	return gateways
}

// SetReplicas sets the endpoints of the Service gateway/gateway.
func (c *Cluster) SetReplicas(gateways ...*Gateway) {
	var endpoints []string
	for _, g := range gateways {
		endpoints = append(endpoints, "{addresses: ["+g.IP()+"], conditions: {ready: true}}")
	}
	c.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
 metadata: {namespace: gateway, name: gateway, labels: {kubernetes.io/service-name: gateway}},
 ports: [{name: http, port: 8080}, {name: https, port: 8443}], endpoints: [` + strings.Join(endpoints, ", ") + "]}")
}

// IP returns the gateway's address.
func (g *Gateway) IP() string { return kit.Must(url.Parse(g.Admin)).Hostname() }
