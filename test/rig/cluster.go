package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/test/kit"
)

const adminToken = "admin"

// A Cluster is a real API server with its etcd. It has no kubelet.
type Cluster struct {
	Kubeconfig string // an administrator's
	IP         string
	Server     *Process

	t      testing.TB
	folder string
	etcd   *Process
	args   []string
	client *kit.Browser
}

// NewCluster starts a cluster.
func NewCluster(t testing.TB) *Cluster {
	c := &Cluster{t: t, IP: PodIP(), folder: t.TempDir(), client: kit.NewBrowser(t)}
	etcd := c.startEtcd(c.folder + "/etcd")
	certificate := kit.Issue("api", c.IP)
	key := kit.WriteFile(c.folder, "api.key", certificate.KeyPEM)
	c.args = []string{"kube-apiserver", "--etcd-servers", etcd, "--bind-address", c.IP, "--advertise-address", c.IP,
		"--tls-cert-file", kit.WriteFile(c.folder, "api.crt", certificate.PEM), "--tls-private-key-file", key,
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", c.folder + "/api.crt",
		"--service-account-signing-key-file", key,
		"--token-auth-file", kit.WriteFile(c.folder, "tokens", adminToken+",admin,admin,system:masters\n"),
		"--authorization-mode", "RBAC", "--kubelet-preferred-address-types", "InternalIP",
		"--disable-admission-plugins", "ServiceAccount", "--service-cluster-ip-range", "10.96.0.0/16"}
	c.Kubeconfig = c.KubeconfigFor(adminToken, "default")
	c.StartServer()
	return c
}

// StartServer starts the API server, as after Server.Kill.
func (c *Cluster) StartServer() {
	c.Server = Start(c.t, c.args...).Await(func() error {
		return cmp.Or(
			c.Call("GET", "/readyz", "").Unless(http.StatusOK),
			c.Call("GET", "/api/v1/namespaces/default", "").Unless(http.StatusOK),
		)
	})
}

// Aside runs a second API server on the same etcd, and sends calls there while change runs.
func (c *Cluster) Aside(change func()) {
	usual, args, server := c.client, c.args, c.Server
	c.client, c.args = usual.Via("6443", c.IP+":6444"), append(slices.Clone(args), "--secure-port", "6444")
	c.StartServer()
	change()
	c.Server.Kill()
	c.client, c.args, c.Server = usual, args, server
}

// KubeconfigFor writes a kubeconfig file and returns its path.
func (c *Cluster) KubeconfigFor(token, namespace string) string {
	return kit.WriteFile(c.t.TempDir(), "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
 clusters: [{name: c, cluster: {server: "https://%s:6443", certificate-authority: %q}}],
 users: [{name: u, user: {token: %q}}],
 contexts: [{name: c, context: {cluster: c, user: u, namespace: %s}}]}`,
		c.IP, kit.WriteFile(c.folder, "ca.crt", kit.CA().PEM), token, namespace))
}

// Token returns a token of a ServiceAccount, by default for the API server.
func (c *Cluster) Token(namespace, name string, audiences ...string) string {
	var issued struct{ Status struct{ Token string } }
	path := "/api/v1/namespaces/" + namespace + "/serviceaccounts/" + name + "/token"
	wanted := fmt.Sprintf(`{"spec": {"audiences": %s}}`, kit.Must(json.Marshal(audiences)))
	reply := c.Call("POST", path, wanted).Want(http.StatusCreated)
	kit.Check(json.Unmarshal([]byte(reply.Body), &issued))
	return issued.Status.Token
}

// Call makes one call as an administrator. A PATCH is a merge, unless the path names a field manager.
func (c *Cluster) Call(method, path, body string) kit.Reply {
	kind := "application/json"
	if strings.Contains(path, "fieldManager=") {
		kind = "application/apply-patch+yaml"
	} else if method == http.MethodPatch {
		kind = "application/merge-patch+json"
	}
	return c.client.Do(method, "https://"+c.IP+":6443"+path, strings.NewReader(body),
		"Authorization: Bearer "+adminToken, "Content-Type: "+kind)
}

// Get returns the JSON at a path.
func (c *Cluster) Get(path string) string { return c.Call("GET", path, "").Want(http.StatusOK).Body }

// Read decodes the JSON at a path.
func Read[T any](c *Cluster, path string) (value T, err error) {
	reply := c.Call("GET", path, "")
	if err := reply.Unless(http.StatusOK); err != nil {
		return value, err
	}
	err = json.Unmarshal([]byte(reply.Body), &value)
	return value, err
}

// Repeat calls step, with a pause between, until the test ends. It stands in for a controller's watch.
func (c *Cluster) Repeat(step func()) {
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	running.Go(func() {
		for c.t.Context().Err() == nil {
			step()
			time.Sleep(150 * time.Millisecond)
		}
	})
}

// An Object is one document of a manifest.
type Object struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Namespace, Name string }
	Text       string `yaml:"-"`
}

// Objects splits a manifest.
func Objects(manifests string) []Object {
	var objects []Object
	for _, text := range regexp.MustCompile(`(?m)^---$`).Split(manifests, -1) {
		object := Object{Text: text}
		kit.Check(yaml.Unmarshal([]byte(text), &object))
		if object.Kind != "" {
			objects = append(objects, object)
		}
	}
	return objects
}

// Path returns the object's path in the API.
func (o Object) Path() string {
	path := "/apis/" + o.APIVersion
	if o.APIVersion == "v1" {
		path = "/api/v1"
	}
	clusterWide := []string{
		"Namespace", "Node", "ClusterRole", "ClusterRoleBinding", "IngressClass", "CustomResourceDefinition", "GatewayClass",
	}
	if !slices.Contains(clusterWide, o.Kind) {
		path += "/namespaces/" + cmp.Or(o.Metadata.Namespace, "default")
	}
	return path + "/" + plural(o.Kind) + "/" + o.Metadata.Name
}

func plural(kind string) string {
	endings := strings.NewReplacer("ss$", "sses", "s$", "s", "ay$", "ays", "y$", "ies", "$", "s")
	return endings.Replace(strings.ToLower(kind) + "$")
}

// Apply applies manifests strictly, and fails on any warning.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	for _, object := range Objects(manifests) {
		var reply kit.Reply
		kit.Eventually(c.t, func() error { // a new kind takes a moment to be served
			reply = c.Call("PATCH", object.Path()+"?fieldManager=test&force=true&fieldValidation=Strict", object.Text)
			return kit.Differ(object.Path()+" is not found", reply.Status == http.StatusNotFound, false)
		})
		if reply.Status/100 != 2 || strings.Contains(reply.Header.Get("Warning"), "PodSecurity") {
			c.t.Fatalf("%s: %d %s %.1000s", object.Path(), reply.Status, reply.Header.Get("Warning"), reply.Body)
		}
	}
}

// Delete deletes the objects in manifests at once.
func (c *Cluster) Delete(manifests string) {
	c.t.Helper()
	for _, object := range Objects(manifests) {
		c.Call("DELETE", object.Path()+"?gracePeriodSeconds=0", "").Want(http.StatusOK)
	}
}

// Annotate merges a JSON object into a Service's annotations.
func (c *Cluster) Annotate(service, annotations string) {
	c.t.Helper()
	patch := `{"metadata": {"annotations": ` + annotations + `}}`
	c.Call("PATCH", Objects(kit.Service(service))[0].Path(), patch).Want(http.StatusOK)
}

// Namespace returns the manifest of a namespace.
func Namespace(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

// OpenKinds returns definitions, with no schema, of another project's resources.
func OpenKinds(group, version string, kinds ...string) (manifests string) {
	for _, kind := range kinds {
		manifests += fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
 spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s},
  versions: [{name: %[4]s, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, plural(kind), group, kind, version)
	}
	return manifests
}

// WithControllers starts the controller that makes EndpointSlices of Pods, and any more that are named.
func (c *Cluster) WithControllers(more ...string) *Cluster {
	c.Apply("{apiVersion: v1, kind: Node, metadata: {name: node}}")
	Start(c.t, "kube-controller-manager", "--kubeconfig", c.Kubeconfig,
		"--controllers", strings.Join(append(more, "endpointslice-controller", "endpointslice-mirroring-controller"), ","),
		"--leader-elect=false", "--secure-port", "0", "--kube-api-qps", "1000", "--kube-api-burst", "1000")
	return c
}

// Pod makes a ready Pod with the label app, and returns its manifest.
func (c *Cluster) Pod(app, ip string) string {
	pod := fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: pod-%s, labels: {app: %s}}, "+
		"spec: {nodeName: node, containers: [{name: app, image: none}]}}\n",
		strings.ReplaceAll(ip, ".", "-"), app)
	c.Apply(pod)
	c.Call("PATCH", Objects(pod)[0].Path()+"/status",
		fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %[1]q, "podIPs": [{"ip": %[1]q}], `+
			`"conditions": [{"type": "Ready", "status": "True"}]}}`, ip)).Want(http.StatusOK)
	return pod
}

// Service returns the manifest of a Service that sends port 80 to port 8080 of an app's Pods.
func Service(name, app string, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s, annotations: %s}, "+
		"spec: {selector: {app: %s}, ports: [{name: http, port: 80, targetPort: 8080}]}}\n",
		name, kit.Annotations(annotations...), app)
}
