// Package server wires the parts into a running gateway, and starts and stops it.
package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/server/logqueue"
	"github.com/gateway/gateway/internal/server/memory"
	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/listen"
)

// Env is what a server takes from its surroundings.
type Env struct {
	Stdout, Stderr io.Writer
	Listen         func(address string) (net.Listener, error)
	// Getenv gives OpenTelemetry's variables. If it is nil, there are none.
	Getenv func(name string) string
	// Descriptors and Memory are the process's limits. Zero is none.
	Descriptors, Memory int64
	// Started, if set, is told how many routes there are, each time that they have been read.
	Started func(routes int)

	stdoutQueue, stderrQueue *logqueue.Queue // nil unless QueueLogs was called
}

// System returns the process's own surroundings.
func System() Env {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Go has raised it as far as it goes
	return Env{
		Stdout: os.Stdout,
		Stderr: os.Stderr,
		Getenv: os.Getenv,
		Listen: func(address string) (net.Listener, error) {
			return (&net.ListenConfig{}).Listen(context.Background(), "tcp", address)
		},
		Descriptors: int64(min(files.Cur, math.MaxInt32)), //nolint:gosec // bounded
		Memory:      memory.ContainerLimit(),
	}
}

// A server is a set of listeners, and the tasks that keep their handlers up to date.
type server struct {
	env     Env
	network config.Network
	log     *slog.Logger
	metrics *metrics.Metrics
	budget  *budget.Budget

	// background outlasts the drain, so that routes and sessions stay current through it.
	background context.Context
	stop       context.CancelFunc
	tasks      *errgroup.Group
	conditions []func() error // of readiness
	listeners  *listen.Set    // nil until openListeners
	draining   atomic.Bool
}

func newServer(env Env, network config.Network, log *slog.Logger) *server {
	s := &server{env: env, network: network, log: log, metrics: metrics.New()}
	env.joinLogs(log, s.metrics)
	limits := budget.Limits{Connections: network.MaxConnections, Descriptors: env.Descriptors, Memory: env.Memory}
	s.budget = budget.New(limits, log, s.metrics)
	ctx, stop := context.WithCancel(context.Background())
	s.tasks, s.background = errgroup.WithContext(ctx)
	s.stop = stop
	return s
}

func (s *server) started(routes int) {
	if s.env.Started != nil {
		s.env.Started(routes)
	}
}

func (s *server) spawn(task func(context.Context)) {
	s.tasks.Go(func() error {
		task(s.background)
		return nil
	})
}

// openListeners fills in what the server knows of the configuration, and opens the listeners.
func (s *server) openListeners(c listen.Config, listeners []listen.Listener) error {
	c.Listen = s.env.Listen
	c.Budget = s.budget
	c.DrainTimeout = s.network.DrainTimeout
	c.Log = s.log
	c.Metrics = s.metrics
	s.listeners = listen.NewSet(s.background, c)
	return s.listeners.Apply(listeners)
}

func (s *server) ready() error {
	if s.draining.Load() {
		return errors.New("shutting down")
	}
	return s.serving()
}

// serving is ready, but stays nil through the drain.
func (s *server) serving() error {
	for _, condition := range s.conditions {
		if err := condition(); err != nil {
			return err
		}
	}
	return nil
}

// run serves, if the set-up succeeds, until ctx ends or a task fails.
func (s *server) run(ctx context.Context, setUp func() error) error {
	err := setUp()
	if err == nil {
		select {
		case <-ctx.Done():
			s.drain()
		case <-s.background.Done():
		}
	}
	s.stop()
	if s.listeners != nil {
		s.listeners.Close()
	}
	return errors.Join(err, s.tasks.Wait())
}

// drain first only tells clients and the cluster to go elsewhere, and then waits for open requests.
func (s *server) drain() {
	s.log.Info("shutting down", "delay", s.network.Delay(), "timeout", s.network.DrainTimeout)
	s.draining.Store(true)
	s.listeners.BeginDrain()
	time.Sleep(s.network.Delay())
	s.listeners.Close()
}
