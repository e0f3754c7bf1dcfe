//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// serveAfter starts a gateway with no sign-in, after a script.
func serveAfter(t *testing.T, script, manifests string) *rig.Gateway {
	return rig.Serve(t, rig.After(script,
		binary, "serve", "--url", home, "--listen", "127.0.0.1:8080", "--manifests", manifests)...)
}

func TestOneHungPodTakesNeitherOtherRoutesNorTheProbes(t *testing.T) {
	manifests := app(t, "hung", "prefix: /hung", "auth: none") + app(t, "other", "prefix: /other", "auth: none")
	g := serveAfter(t, "ulimit -n 4096", kit.WriteFile(t.TempDir(), "app.yaml", manifests))
	kit.Flood{T: t, Address: "127.0.0.1:8080", Host: "apps.example.com"}.Streams(20, http.MethodGet, "/hung/hang", 0)
	g.Await(func() error {
		kit.NewBrowser(t).Get(home + ":8080/other").Want(http.StatusOK)
		kit.NewBrowser(t).Get(g.Admin + "/healthz").Want(http.StatusOK)
		return kit.Differ("a flood is refused", g.Metric("gateway_requests_shed_total") > 1000, true)
	})
	kit.Between(t, "open files", g.Metric("process_open_fds"), 0, 2048)
	kit.Equal(t, "errors of the backend", g.Metric("gateway_upstream_errors_total"), 0)
}

func TestTheContainersLimitSetsTheBudgetAndTheCollectors(t *testing.T) {
	g := serveAfter(t, rig.MemoryLimit(256<<20), t.TempDir())
	kit.Equal(t, "Go's limit", g.Metric("go_gc_gomemlimit_bytes"), 256<<20/10*9)
	kit.Equal(t, "for those not let in", g.Metric(`gateway_client_memory_limit_bytes{part="unadmitted"}`), 32<<20)
}

func TestFilesAreFollowedWithNoInotifyInstanceLeft(t *testing.T) {
	folder := t.TempDir()
	serveAfter(t, "echo 0 >/proc/sys/user/max_inotify_instances", folder)
	kit.WriteFile(folder, "app.yaml", app(t, "site", "prefix: /", "auth: none"))
	kit.NewBrowser(t).Await(home+":8080/", http.StatusOK)
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	huge := kit.WriteFile(t.TempDir(), "huge", "")
	kit.Check(os.Truncate(huge, 64<<30))
	naming := kit.WriteFile(t.TempDir(), "config", "{apiVersion: v1, kind: Config, current-context: c, "+
		"clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', certificate-authority: "+huge+"}}], "+
		"contexts: [{name: c, context: {cluster: c}}]}")
	for _, flags := range []string{
		"--kubeconfig " + huge,
		"--kubeconfig /dev/zero",
		"--kubeconfig " + naming,
		"--no-cluster --tls-listen :8443 --tls-cert " + huge + " --tls-key " + huge,
		"--no-cluster --oidc-issuer https://id.example.com --oidc-client-id a --allow-anyone " +
			"--cookie-secret " + rig.CookieSecret + " --oidc-ca-file " + huge,
	} {
		command := append([]string{binary, "serve", "--url", "https://apps.example.com"}, strings.Fields(flags)...)
		kit.Contains(t, rig.Start(t, command...).Failure(), "larger than the limit")
	}
}

func TestCtrlCStopsACommandThatIsReading(t *testing.T) {
	// A suite that a script starts with & ignores SIGINT, and so would the command. Handling it here prevents that.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	pipe := filepath.Join(t.TempDir(), "app.yaml")
	kit.Check(syscall.Mkfifo(pipe, 0o600))
	check := rig.Start(t, binary, "check", pipe)
	writer := kit.Must(os.OpenFile(pipe, os.O_WRONLY, 0)) // which waits for the reader
	defer writer.Close()
	kit.Check(check.Process.Signal(os.Interrupt))
	kit.Equal(t, "exit status, for a signal", check.Exit(), -1)
}
