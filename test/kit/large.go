package kit

import (
	"fmt"
	"strings"
)

// Repeat joins n texts, each of which is the format with its number for every "#".
func Repeat(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// IngressOfHosts returns an Ingress with "/" on h0.test, h1.test and so on, to port 80 of the Service of its name.
// More is any further fields of its spec, each with a comma after it. The annotations are ingress-nginx's.
func IngressOfHosts(name string, hosts int, more string, annotations ...string) string {
	path := "{path: /, pathType: Prefix, backend: {service: {name: " + name + ", port: {number: 80}}}}"
	return IngressOfSpec(name, more+"rules: ["+Repeat(hosts, "{host: h#.test, http: {paths: ["+path+"]}}", ", ")+"]",
		annotations...)
}

// IngressOfSpec returns an Ingress of our class, given the rest of its spec as YAML for one line.
func IngressOfSpec(object, spec string, annotations ...string) string {
	namespace, name := Split(object)
	return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress,\n"+
		" metadata: {namespace: %s, name: %s, annotations: %s},\n spec: {ingressClassName: gateway, %s}}\n",
		namespace, name, Annotations(NginxKeys(annotations...)...), spec)
}

// Ingresses returns n that each have spec.tls and one path to the Service app, such as /p7.
// A "#" in the namespace or the host stands for the number of the Ingress.
func Ingresses(n int, namespace, host string, annotations ...string) string {
	path := "{path: /p#, pathType: Prefix, backend: {service: {name: app, port: {number: 80}}}}"
	spec := "tls: [{hosts: [" + host + "]}], rules: [{host: " + host + ", http: {paths: [" + path + "]}}]"
	return Repeat(n, IngressOfSpec(namespace+"/i#", spec, annotations...), "")
}

// Networks returns a list of n, from 10.0.0.0/24 on.
func Networks(n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf("10.%d.%d.0/24", i/256, i%256)
	}
	return strings.Join(items, ",")
}

// Bundle returns PEM of about so many bytes, which has the tests' CA over and over.
func Bundle(bytes int) string { return strings.Repeat(CA().PEM, bytes/len(CA().PEM)) }

// Htpasswd returns the lines of n users.
func Htpasswd(n int) string { return Repeat(n, "user#:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=", "\n") }
