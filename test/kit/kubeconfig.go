package kit

import "testing"

// Kubeconfig writes a kubeconfig file for a mock API server that speaks plain HTTP, and returns its path.
func Kubeconfig(t testing.TB, address string) string {
	return WriteFile(t.TempDir(), "kubeconfig", `{apiVersion: v1, kind: Config, current-context: c,
 clusters: [{name: c, cluster: {server: "http://`+address+`"}}],
 contexts: [{name: c, context: {cluster: c}}]}`)
}
