// Package server wires the parts into a running gateway: listeners, readiness
// and drain.
package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/metrics"
)

// Env is what a server takes from its surroundings.
type Env struct {
	Stdout, Stderr io.Writer
	Listen         func(address string) (net.Listener, error)
}

// System returns the process's own surroundings.
func System() Env {
	return Env{os.Stdout, os.Stderr, func(address string) (net.Listener, error) {
		return (&net.ListenConfig{}).Listen(context.Background(), "tcp", address)
	}}
}

// A server is a set of listeners, and the tasks that keep their handlers up to date.
type server struct {
	env     Env
	network config.Network
	trusted []netip.Prefix
	log     *slog.Logger
	metrics *metrics.Metrics

	// background outlasts the drain, so that routes and sessions stay current through it.
	background context.Context
	stop       context.CancelFunc
	tasks      *errgroup.Group
	conditions []func() error // of readiness

	listeners   []net.Listener
	accept      []func() error
	doors       []*http.Server
	tcp         []net.Listener
	connections atomic.Int64
	tunnels     sync.WaitGroup // upgraded and TCP connections
	draining    atomic.Bool
}

func newServer(env Env, network config.Network, log *slog.Logger) *server {
	s := &server{env: env, network: network, log: log, metrics: metrics.New()}
	ctx, stop := context.WithCancel(context.Background())
	s.tasks, s.background = errgroup.WithContext(ctx)
	s.stop = stop
	return s
}

func (s *server) spawn(task func(context.Context)) {
	s.tasks.Go(func() error {
		task(s.background)
		return nil
	})
}

func (s *server) ready() error {
	if s.draining.Load() {
		return errors.New("shutting down")
	}
	for _, condition := range s.conditions {
		if err := condition(); err != nil {
			return err
		}
	}
	return nil
}

// run serves, if the set-up succeeds, until ctx ends or a listener fails.
func (s *server) run(ctx context.Context, setUp func() error) error {
	// Never touched, so it takes no memory, but it counts as heap. Without it the usual
	// small heap is collected dozens of times a second under load.
	defer runtime.KeepAlive(make([]byte, 6<<20))

	err := setUp()
	if err == nil {
		for _, accept := range s.accept {
			s.tasks.Go(accept)
		}
		select {
		case <-ctx.Done():
			s.drain()
		case <-s.background.Done():
		}
	}
	s.stop()
	for _, door := range s.doors {
		_ = door.Close()
	}
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	return errors.Join(err, s.tasks.Wait())
}

// drain first only tells clients and the cluster to go elsewhere: closing an
// idle connection now could cross a request on the wire.
func (s *server) drain() {
	s.log.Info("shutting down", "delay", s.network.Delay(), "timeout", s.network.DrainTimeout)
	s.draining.Store(true)
	time.Sleep(s.network.Delay())

	ctx, cancel := context.WithTimeout(s.background, s.network.DrainTimeout)
	defer cancel()
	go func() {
		defer cancel()
		var closing sync.WaitGroup
		for _, listener := range s.tcp {
			_ = listener.Close()
		}
		for _, door := range s.doors {
			closing.Go(func() { _ = door.Shutdown(ctx) })
		}
		closing.Wait()
		if ctx.Err() == nil {
			s.tunnels.Wait()
		}
	}()
	if <-ctx.Done(); errors.Is(ctx.Err(), context.DeadlineExceeded) && s.connections.Load() > 0 {
		s.log.Warn("closing connections that outlasted --drain-timeout", "count", s.connections.Load())
	}
}
