// Package rig starts real programs for the end-to-end suite and the benchmarks.
// It runs only in the namespaces that scripts/in-namespace makes.
package rig

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// AppAddress is where app.default.svc is, the app of the recipes in deploy.
const AppAddress = "10.244.0.80:8080"

// LostPeer is the second address of the chart's headless Service. The namespace has no route to it.
const LostPeer = "10.245.0.9"

// hosts lets programs use the very names that the files in deploy do.
const hosts = `127.0.0.1 localhost apps.example.com id.example.com platform.example.com ` +
	`db.apps.example.com build.apps.example.com gateway.gateway.svc gateway.gateway.svc.cluster.local
10.244.0.80 app.default.svc
127.0.0.1 gateway-peers.default.svc
` + LostPeer + ` gateway-peers.default.svc
`

// Main runs the tests, having given the namespace its own host names.
func Main(m *testing.M) {
	if os.Getenv("GATEWAY_TEST_NAMESPACE") == "" {
		fmt.Fprintln(os.Stderr, "these tests need a network namespace of their own; run them with make e2e or make bench")
		os.Exit(1)
	}
	folder := kit.Must(os.MkdirTemp("", "gateway-rig-"))
	defer os.RemoveAll(folder)
	kit.Check(syscall.Mount(kit.WriteFile(folder, "hosts", hosts), "/etc/hosts", "", syscall.MS_BIND, ""))
	m.Run()
}

// Path returns the path of a file in the repository.
func Path(name string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "../..", name)
}

var lastIP atomic.Int32

// PodIP returns a new address of this namespace.
func PodIP() string {
	n := lastIP.Add(1)
	return fmt.Sprintf("10.244.%d.%d", 1+n/250, 1+n%250)
}

// A Process is a program that ends with the test.
type Process struct {
	*exec.Cmd
	Log    kit.Log
	t      testing.TB
	exited chan struct{}
}

// Start starts a program. Leading NAME=VALUE words are its environment, beside PATH.
func Start(t testing.TB, words ...string) *Process {
	t.Helper()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	for strings.Contains(words[0], "=") {
		env, words = append(env, words[0]), words[1:]
	}
	p := &Process{Cmd: exec.Command(words[0], words[1:]...), t: t, exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr, p.WaitDelay = env, &p.Log, &p.Log, time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	p.Log.ShowOnFailure(t, filepath.Base(words[0]))
	t.Cleanup(func() {
		p.Kill()
		kit.Omits(t, p.Log.String(), "WARNING: DATA RACE", "panic serving")
	})
	return p
}

// Kill ends the program and its children at once.
func (p *Process) Kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
		<-p.exited
	}
}

// Stop sends SIGTERM, and returns the exit status.
func (p *Process) Stop() int {
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Errorf("stopping %s: %v", p.Path, err) // no panic, as tests call Stop from other goroutines
	}
	return p.Exit()
}

// Exit waits for the program to end, and returns its exit status.
func (p *Process) Exit() int {
	select {
	case <-p.exited:
	case <-time.After(2 * kit.Patience):
		p.t.Fatalf("%s does not end", p.Path)
	}
	return p.ProcessState.ExitCode()
}

// Run runs a program that must succeed, and returns its output.
func Run(t testing.TB, words ...string) string {
	t.Helper()
	p := Start(t, words...)
	if p.Exit() != 0 {
		t.Fatalf("%q failed", words)
	}
	return p.Log.String()
}

// Await waits for a condition, but fails at once if the program ends.
func (p *Process) Await(condition func() error) *Process {
	p.t.Helper()
	kit.Eventually(p.t, func() error {
		select {
		case <-p.exited:
			p.t.Fatalf("%s has ended", p.Path)
		default:
		}
		return condition()
	})
	return p
}

// AwaitPort waits until the program listens.
func (p *Process) AwaitPort(address string) *Process {
	p.t.Helper()
	return p.Await(func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
}

// AwaitStatus waits until a GET has the status.
func (p *Process) AwaitStatus(address string, status int) *Process {
	p.t.Helper()
	b := kit.NewBrowser(p.t)
	defer b.Client.CloseIdleConnections()
	return p.Await(func() error { return b.Get(address).Unless(status) })
}

// CookieSecret is the one that tests use.
const CookieSecret = "0123456789abcdef0123456789abcdef"

// A Gateway is a running "gateway serve".
type Gateway struct {
	*Process
	Admin string // URL
	// Rendered is the chart that it runs from, if any. Its log may then tell of missing rights only with MayLackRights.
	Rendered      string
	MayLackRights bool
	// Remount gives such a gateway the ConfigMap of another rendering, as a kubelet would.
	Remount func(rendered string)
}

// Serve starts a gateway with the command given, and waits until it is ready.
func Serve(t testing.TB, words ...string) *Gateway {
	t.Helper()
	admin := PodIP() + ":9090"
	p := Start(t, append(words, "--admin-listen", admin)...)
	return &Gateway{Process: p.AwaitStatus("http://"+admin+"/readyz", http.StatusOK), Admin: "http://" + admin}
}

// Metric returns the sum of the series whose line starts with the text.
func (g *Gateway) Metric(prefix string) float64 {
	b := kit.NewBrowser(g.t)
	defer b.Client.CloseIdleConnections()
	return kit.Metric(b.Get(g.Admin+"/metrics").Want(http.StatusOK).Body, prefix)
}

// AwaitMetric waits until Metric has the value.
func (g *Gateway) AwaitMetric(prefix string, value float64) {
	g.t.Helper()
	g.Await(func() error { return kit.Differ(prefix, g.Metric(prefix), value) })
}

// Failure waits for a program that must fail, and returns its output.
func (p *Process) Failure() string {
	p.t.Helper()
	kit.Equal(p.t, "it failed", p.Exit() > 0, true)
	return p.Log.String()
}

// After runs a command from a shell, in user and mount namespaces of its own, after a script there.
func After(script string, words ...string) []string {
	shell := []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", script + `; exec "$@"`, "sh"}
	return append(shell, words...)
}

// MemoryLimit is a script for After. Made-up files then hide this machine's cgroups,
// of either version, and state a limit. Nothing enforces it.
func MemoryLimit(bytes int) string {
	return fmt.Sprintf(`for root in $(awk '/ - cgroup2? / { print $5 }' /proc/self/mountinfo); do
		mount -t tmpfs none "$root"
		for group in / $(cut -d: -f3 /proc/self/cgroup); do
			mkdir -p "$root$group" && cd "$root$group"
			echo %d | tee memory.max >memory.limit_in_bytes
			echo hierarchical_memory_limit %[1]d >memory.stat
		done
	done`, bytes)
}
