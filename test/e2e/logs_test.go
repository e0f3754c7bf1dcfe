//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func droppedLines(log string) string { return `gateway_log_lines_dropped_total{log="` + log + `"}` }

// newPipe returns a named pipe, and its end from which nothing has been read.
func newPipe(t *testing.T) (path string, reader *os.File) {
	path = filepath.Join(t.TempDir(), "pipe")
	kit.Check(syscall.Mkfifo(path, 0o600))
	reader = kit.Must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	t.Cleanup(func() { _ = reader.Close() })
	return path, reader
}

// serveWithOutput starts a gateway with an access log, and with a shell's redirections.
func serveWithOutput(t *testing.T, redirections string, flags ...string) *rig.Gateway {
	words := []string{"sh", "-c", `exec "$@" ` + redirections, "sh", binary, "serve", "--access-log", "--url", home,
		"--listen", "127.0.0.1:80", "--drain-delay", "0s", "--cookie-secret", rig.CookieSecret}
	return rig.Serve(t, slices.Concat(words, newProvider(t).Flags(), flags)...)
}

func folderWithSite(t *testing.T) string {
	return filepath.Dir(kit.WriteFile(t.TempDir(), "site.yaml", app(t, "site", "prefix: /", "auth: none")))
}

// fillAccessLog sends requests until lines are dropped, and returns how many.
func fillAccessLog(t *testing.T, g *rig.Gateway) (sent int) {
	b := kit.NewBrowser(t)
	defer b.Client.CloseIdleConnections()
	for ; g.Metric(droppedLines("access")) == 0 && sent < 1000; sent += 50 {
		for range 50 {
			b.Get(home + "/" + strings.Repeat("x", 15_000)).Want(http.StatusOK)
		}
	}
	kit.Between(t, "requests until a line was dropped", sent, 250, 350)
	return sent
}

func TestAnAccessLogThatNoOneReadsHoldsUpNothingAndIsFlushedAtTheEnd(t *testing.T) {
	pipe, reader := newPipe(t)
	g := serveWithOutput(t, ">"+pipe, "--manifests", folderWithSite(t))
	sent := fillAccessLog(t, g)
	dropped := int(g.Metric(droppedLines("access")))

	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() { kit.Equal(t, "exit status", g.Stop(), 0) })
	g.Log.Await(t, "shutting down")
	written := strings.Count(string(kit.Must(io.ReadAll(reader))), `"msg":"request"`)
	kit.Between(t, "lines written or counted", written+dropped, sent-1, sent) // the last may follow the scrape
}

func TestAStandardErrorThatNoOneReadsHoldsUpNothingAndKeepsTheAuditTrail(t *testing.T) {
	pipe, reader := newPipe(t)
	folder := folderWithSite(t)
	g := serveWithOutput(t, ">/dev/null 2>"+pipe, "--manifests", folder, "--log-level", "debug")
	kit.WriteFile(folder, "private.yaml", app(t, "private", "prefix: /private"))
	b := kit.NewBrowser(t)
	b.Await(home+"/private", http.StatusSeeOther)
	g.Await(func() error {
		for range 500 {
			b.Do(http.MethodPost, home+"/private/"+strings.Repeat("x", 200), nil).Want(http.StatusUnauthorized)
		}
		return kit.Differ("lines are dropped", g.Metric(droppedLines("main")) > 0, true)
	})

	signedIn(t, "admin").Get(home + "/private").Want(http.StatusOK)
	kit.WriteFile(folder, "new.yaml", app(t, "logged", "prefix: /logged", "no-such-key: 1")+
		app(t, "newer", "prefix: /private/open", "auth: none"))
	b.Await(home+"/private/open", http.StatusOK)
	kit.Equal(t, "audit lines dropped", g.Metric(droppedLines("audit")), 0)

	var log kit.Log
	go func() { _, _ = io.Copy(&log, reader) }()
	log.Await(t, "audit=sign_in")
}

func TestAGatewayStopsThoughItsLogsAreNotRead(t *testing.T) {
	pipe, _ := newPipe(t)
	g := serveWithOutput(t, ">"+pipe+" 2>&1", "--manifests", folderWithSite(t))
	fillAccessLog(t, g)
	kit.Equal(t, "exit status", g.Stop(), 0)
}

func TestAClosedPipeLosesOnlyTheLogs(t *testing.T) {
	pipe, reader := newPipe(t)
	g := serveWithOutput(t, ">"+pipe+" 2>&1", "--manifests", folderWithSite(t))
	kit.Check(reader.Close())
	kit.NewBrowser(t).Get(home + "/").Want(http.StatusOK)
	g.AwaitMetric(droppedLines("access"), 1)
	signedIn(t, "admin")
	g.AwaitMetric(droppedLines("audit"), 1)
	kit.Equal(t, "exit status", g.Stop(), 0)
}

func TestWhatIsQueuedIsWrittenBeforeAnExit(t *testing.T) {
	failure := rig.Start(t, binary, "serve", "--url", home, "--no-cluster", "--listen", "127.0.0.1:80",
		"--admin-listen", "127.0.0.1:80").Failure()
	kit.Contains(t, failure, "listening", "gateway: --admin-listen")
	kit.Contains(t, rig.Run(t, binary, "serve", "--help"), "--access-log")
}

func TestClientGoLogsThroughTheGatewaysOwnLog(t *testing.T) {
	// It warns that the pod has no CA file.
	const account = "/var/run/secrets/kubernetes.io/serviceaccount"
	script := "mount -t tmpfs none /var/run; mkdir -p " + account + "; echo token >" + account + "/token"
	words := rig.After(script, "env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=1",
		binary, "serve", "--url", home, "--listen", "127.0.0.1:80", "--admin-listen", "off", "--log-format", "json")
	rig.Start(t, words...).Log.Await(t, `"msg":"Expected to load root CA config`)
}

func TestAFileThatNeverAnswersHoldsUpNeitherOtherEditsNorTheEnd(t *testing.T) {
	folder := folderWithSite(t)
	g := serve(t, nil, "--manifests", folder, "--drain-delay", "0s")
	kit.Check(syscall.Mkfifo(filepath.Join(folder, "a.yaml"), 0o600))
	kit.WriteFile(folder, "new.yaml", app(t, "new", "host: platform.example.com", "auth: none"))
	kit.NewBrowser(t).Await("http://platform.example.com/", http.StatusOK)
	g.Log.Await(t, "a.yaml: it cannot be read within")
	g.AwaitMetric("gateway_watch_up", 0)
	kit.Equal(t, "exit status", g.Stop(), 0)
}
