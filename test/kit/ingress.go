package kit

import (
	"fmt"
	"strings"
)

// NginxPrefix begins the names of ingress-nginx's annotations.
const NginxPrefix = "nginx.ingress.kubernetes.io/"

// Ingress returns the manifest of an Ingress of the gateway's class. It sends
// the prefixes on a host to the Service that has the same name.
func Ingress(object, host string, prefixes []string, annotations ...string) string {
	namespace, name := Split(object)
	var paths strings.Builder
	for _, prefix := range prefixes {
		fmt.Fprintf(&paths, "      - {path: %q, pathType: Prefix, backend: {service: {name: %s, port: {number: 80}}}}\n",
			prefix, name)
	}
	return fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %s, name: %s, annotations: %s}
spec:
  ingressClassName: gateway
  rules:
  - host: %q
    http:
      paths:
%s`, namespace, name, Annotations(annotations...), host, &paths)
}
