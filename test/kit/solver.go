package kit

import "fmt"

// SolverService is the name of the Service that SolverRoute leads to.
const SolverService = "cm-acme-http-solver-x"

// SolverRoute returns an HTTPRoute as cert-manager makes one for an HTTP-01 challenge. The host may be empty.
func SolverRoute(namespace, gateway, host, token string, annotations ...string) string {
	rule := fmt.Sprintf(`{matches: [{path: {type: Exact, value: /.well-known/acme-challenge/%s}}],
  backendRefs: [{group: "", kind: Service, namespace: %s, name: %s, port: 80, weight: 1}]}`,
		token, namespace, SolverService)
	return Route("HTTPRoute", namespace+"/solver-"+token, gateway, host, rule, annotations...)
}
