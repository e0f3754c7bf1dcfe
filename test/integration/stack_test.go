// Package integration tests the whole server in this process, over real sockets,
// with manifest files and a small provider. It needs nothing but Go.
package integration

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/test/kit"
)

const cookieSecret = "0123456789abcdef0123456789abcdef"

func TestMain(m *testing.M) {
	actAsTerminalIfAsked()
	goleak.VerifyTestMain(m)
}

func account(name string, groups ...string) devidp.Account {
	return devidp.Account{Name: name, Claims: devidp.Claims{
		"preferred_username": name,
		"email":              name + "@example.test",
		"email_verified":     true,
		"groups":             groups,
	}}
}

// An idp is the provider, with a switch that takes it down.
type idp struct {
	*devidp.Provider
	down  atomic.Bool
	calls atomic.Int64
}

func newIDP(t *testing.T) *idp {
	listener := kit.Listen(t, "127.0.0.1:0")
	p := &idp{Provider: devidp.New("http://"+listener.Addr().String(),
		account("admin", "ops", "staff"), account("viewer", "staff"))}
	kit.Serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.calls.Add(1)
		if p.down.Load() {
			panic(http.ErrAbortHandler)
		}
		p.ServeHTTP(w, r)
	}))
	return p
}

// A stack is one gateway with its provider and manifests.
type stack struct {
	t        *testing.T
	idp      *idp
	folder   string
	log      kit.Log
	sockets  map[string]net.Listener // opened ahead, so that their ports are known
	home     string
	address  string // of the proxy
	checks   string // URL of the forward-auth listener
	admin    string // URL of the admin listener
	shutDown func()
	markers  atomic.Int64 // how many sets of manifests have been settled

	descriptors, memory int64             // the limits that the gateway is told of
	variables           map[string]string // of its environment
}

func newStack(t *testing.T) *stack {
	s := &stack{t: t, idp: newIDP(t), folder: t.TempDir(), sockets: map[string]net.Listener{}}
	s.address, s.checks, s.admin = s.reserve(), "http://"+s.reserve(), "http://"+s.reserve()
	s.home = "http://apps.example.test:" + kit.Port(s.address)
	return s
}

func (s *stack) reserve() string {
	listener := kit.Listen(s.t, "127.0.0.1:0")
	s.sockets[listener.Addr().String()] = listener
	return listener.Addr().String()
}

func (s *stack) env() server.Env {
	return server.Env{
		Stdout: &s.log,
		Stderr: &s.log,
		Getenv: func(name string) string { return s.variables[name] },
		Listen: func(address string) (net.Listener, error) { return s.sockets[address], nil },

		Descriptors: s.descriptors,
		Memory:      s.memory,
	}
}

func start(t *testing.T, manifests string, flags ...string) *stack {
	return newStack(t).start(manifests, flags...)
}

// start runs the gateway. A flag that is given replaces the usual one of its kind.
func (s *stack) start(manifests string, flags ...string) *stack {
	s.apply(manifests)
	for kind, usual := range map[string][]string{
		"--url":           {"--url", s.home},
		"--listen ":       {"--listen", s.address},
		"--no-cluster":    {"--manifests", s.folder},
		"--allow-groups":  {"--allow-anyone"},
		"--cookie-secret": {"--cookie-secret", cookieSecret},
		"--drain-delay":   {"--drain-delay", "0s"},
		"--drain-timeout": {"--drain-timeout", "10ms"},
		"--oidc-issuer=": {
			"--oidc-issuer", s.idp.Issuer,
			"--oidc-client-id", devidp.ClientID,
			"--oidc-client-secret", devidp.ClientSecret,
		},
	} {
		if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag+" ", kind) }) {
			flags = append(usual, flags...)
		}
	}
	flags = append(flags, "--auth-listen", s.checks[len("http://"):], "--admin-listen", s.admin[len("http://"):])
	parsed := kit.Must(config.ParseServe(flags...))
	s.run(func(ctx context.Context) error { return server.Serve(ctx, parsed, s.env()) })
	s.browser().Await(s.admin+"/readyz", http.StatusOK)
	return s
}

func (s *stack) run(serve func(context.Context) error) {
	s.log.ShowOnFailure(s.t, "the gateway")
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := serve(ctx); err != nil {
			s.t.Error(err)
			for _, socket := range s.sockets {
				_ = socket.Close()
			}
		}
	})
	s.shutDown = func() { cancel(); running.Wait() }
	s.t.Cleanup(s.shutDown)
}

// replica starts another gateway for the same URL and provider.
func (s *stack) replica(flags ...string) *stack {
	other := newStack(s.t)
	other.idp, other.home = s.idp, s.home
	return other.start(kit.ReadFile(s.folder+"/routes.yaml"), flags...)
}

func (s *stack) apply(manifests string) {
	kit.WriteFile(s.folder, "routes.yaml", "# routes\n"+manifests)
}

func (s *stack) browser() *kit.Browser { return kit.NewBrowser(s.t) }

// through returns the browser with its traffic for the home URL sent to this gateway.
func (s *stack) through(b *kit.Browser) *kit.Browser { return b.Via(kit.Port(s.home), s.address) }

func (s *stack) signedIn(user string) *kit.Browser {
	s.t.Helper()
	b := s.browser()
	b.SignIn(s.home+"/_oauth/start?rd=/_oauth/userinfo", user).Want(http.StatusOK)
	return b
}

// on returns the home URL with another host.
func (s *stack) on(host string) string { return strings.Replace(s.home, "apps.example.test", host, 1) }

func (s *stack) metrics() string { return s.browser().Get(s.admin + "/metrics").Body }

func (s *stack) metric(prefix string) float64 { return kit.Metric(s.metrics(), prefix) }

func (s *stack) awaitMetric(prefix string, want float64) {
	s.t.Helper()
	kit.Eventually(s.t, func() error { return kit.Differ(prefix, s.metric(prefix), want) })
}

func (s *stack) awaitSome(prefix string) {
	s.t.Helper()
	kit.Eventually(s.t, func() error { return kit.Differ(prefix+" is above 0", s.metric(prefix) > 0, true) })
}

func backend(t *testing.T, handler http.Handler) string {
	listener := kit.Listen(t, "127.0.0.1:0")
	kit.Serve(t, listener, handler)
	return listener.Addr().String()
}

func rawBackend(t *testing.T, serve func(net.Conn, *bufio.Reader)) string {
	listener := kit.Listen(t, "127.0.0.1:0")
	kit.ServeRaw(listener, serve)
	return listener.Addr().String()
}

// app returns the manifests of a Service with an Echo backend of the same name.
func app(t *testing.T, object string, annotations ...string) string {
	_, name := kit.Split(object)
	return appAt(object, backend(t, kit.Echo(name)), annotations...)
}

func appAt(object, address string, annotations ...string) string {
	return kit.Service(object, annotations...) + kit.Endpoints(object, address)
}
