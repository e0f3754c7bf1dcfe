package kit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strings"
)

// Split splits "namespace/name", where the namespace may be left out.
func Split(object string) (namespace, name string) {
	slash := strings.IndexByte(object, '/')
	return cmp.Or(object[:max(slash, 0)], "default"), object[slash+1:]
}

// Annotations returns a JSON object of "key: value" lines. A key with no slash is one of the gateway's.
func Annotations(lines ...string) string {
	all := map[string]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		if !strings.Contains(key, "/") {
			key = "gateway/" + key
		}
		all[key] = value
	}
	return string(Must(json.Marshal(all)))
}

// Service returns the manifest of a headless Service with no selector and one port, named http.
func Service(object string, annotations ...string) string {
	namespace, name := Split(object)
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata:\n  namespace: %s\n  name: %s\n  annotations: %s\n"+
		"spec: {clusterIP: None, ports: [{name: http, port: 80}]}\n",
		namespace, name, Annotations(annotations...))
}

// Endpoints returns the manifests of an EndpointSlice for each address of such a Service.
func Endpoints(object string, addresses ...string) string {
	namespace, name := Split(object)
	var all strings.Builder
	for i, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		Check(err)
		fmt.Fprintf(&all, `---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: %[1]s, name: %[2]s-%[3]d, labels: {kubernetes.io/service-name: %[2]s}}
addressType: IPv4
endpoints: [{addresses: [%[4]s]}]
ports: [{name: http, port: %[5]s}]
`, namespace, name, i, host, port)
	}
	return all.String()
}

// Namespace returns the manifest of one, whose annotations are its floor.
func Namespace(name string, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: %s}}\n",
		name, Annotations(annotations...))
}

// IngressClass returns the manifest of the gateway's, whose annotations are its floor.
func IngressClass(annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: IngressClass,\n"+
		" metadata: {name: gateway, annotations: %s}, spec: {controller: gateway.internal/gateway}}\n",
		Annotations(annotations...))
}
