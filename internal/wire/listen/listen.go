// Package listen keeps a set of sockets open as a list of listeners says, and
// serves them: TLS, the PROXY protocol, what each connection holds, and draining.
package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/wire/budget"
)

// A Protocol is what a listener speaks.
type Protocol string

// The protocols.
const (
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
	TCP   Protocol = "tcp"
)

// A Role is what a listener is for.
type Role int

// The roles.
const (
	Traffic Role = iota // for apps
	Checks              // of forward-auth
)

// A Listener describes one socket. Equal values are the same listener.
type Listener struct {
	Role     Role
	Name     string // that routes pick it by; empty for the main pair
	Protocol Protocol
	Address  string
	// Setting names where it was asked for, such as a flag, in the log and in errors.
	Setting string
}

// Config configures a Set.
type Config struct {
	Listen func(address string) (net.Listener, error)
	// HTTPHandler and TCPHandler return what serves a listener of their protocols.
	HTTPHandler func(Listener) http.Handler
	TCPHandler  func(Listener) func(context.Context, Conn)
	TLS         func(Listener) *tls.Config
	// Divert, if set, is asked for each HTTPS listener, and may return nil.
	Divert func(Listener) Divert

	Budget *budget.Budget
	// ProxyProtocolFrom are the peers that begin each connection for Traffic with a PROXY header.
	ProxyProtocolFrom []netip.Prefix
	// DrainTimeout is how long open requests may go on once their listener is closed.
	DrainTimeout time.Duration
	// Signature is the lines that end the answer to a request which cannot be read.
	Signature string

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// A Set is the listeners that are open.
type Set struct {
	Config
	ctx      context.Context
	draining atomic.Bool
	running  sync.WaitGroup

	mu     sync.Mutex
	open   map[Listener]*socket
	closed bool
}

// NewSet returns a Set with no listener. Requests get a context that ends with ctx.
func NewSet(ctx context.Context, config Config) *Set {
	return &Set{Config: config, ctx: ctx, open: map[Listener]*socket{}}
}

// Apply opens the listeners that are new, and closes those that are no longer listed,
// whose connections then drain. It leaves the others alone, and goes on past one that cannot be opened.
func (s *Set) Apply(listeners []Listener) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l, old := range s.open {
		if !slices.Contains(listeners, l) {
			delete(s.open, l)
			old.stopAccepting() // at once, since a new listener may want the address
			s.running.Go(old.drain)
		}
	}
	var failures []error
	for _, l := range listeners {
		if s.open[l] != nil || s.closed {
			continue
		}
		listener, err := s.Open(l.Setting, l.Address)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		s.open[l] = s.serve(l, listener)
	}
	return errors.Join(failures...)
}

// IsOpen reports whether a listener with the name is.
func (s *Set) IsOpen(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.open {
		if l.Name == name {
			return true
		}
	}
	return false
}

// Open opens a socket that the caller serves and closes itself.
func (s *Set) Open(setting, address string) (net.Listener, error) {
	listener, err := s.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: %w; give a free address such as :8080 or 127.0.0.1:8080", setting, address, err)
	}
	s.Log.Info("listening", "flag", setting, "address", listener.Addr().String())
	return listener, nil
}

// BeginDrain has each answer from now on tell its client to go elsewhere. It closes
// nothing: closing an idle connection could cross a request on the wire.
func (s *Set) BeginDrain() { s.draining.Store(true) }

// Close closes every listener, and waits until their connections have ended, or been closed at DrainTimeout.
func (s *Set) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	_ = s.Apply(nil) // it opens nothing, so it cannot fail
	s.running.Wait()
}
