package server

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"k8s.io/klog/v2"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/server/logqueue"
)

const (
	// gatherRequests is for how long lines of the access log gather, to share a write and a wake-up.
	gatherRequests = 10 * time.Millisecond
	// flushTimeout bounds the wait for the logs' readers as the process ends.
	flushTimeout = 2 * time.Second
)

// QueueLogs puts a queue in front of both outputs, and has a server send the logs of libraries there too.
// It is for a process that runs one server. Call Exit at its end.
func (e *Env) QueueLogs() {
	// Otherwise a write to a closed pipe ends the process. To ignore the signal would pass that on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	e.stdoutQueue, e.stderrQueue = logqueue.New(e.Stdout, gatherRequests), logqueue.New(e.Stderr, 0)
	e.Stdout, e.Stderr = e.stdoutQueue, e.stderrQueue
}

// Exit ends the process, once it has reported the error, if any, and written what is queued.
func (e *Env) Exit(err error) {
	status := 0
	if err != nil {
		status = 1
		if own, has := errors.AsType[statusError](err); has {
			status = own.ExitStatus()
		}
		_, _ = fmt.Fprintln(e.vitalStderr(), "gateway:", err)
	}
	if e.stderrQueue != nil {
		deadline := time.Now().Add(flushTimeout)
		e.stdoutQueue.Flush(deadline)
		e.stderrQueue.Flush(deadline)
	}
	os.Exit(status)
}

// A statusError chooses the status that the process ends with.
type statusError interface {
	error
	ExitStatus() int
}

func (e *Env) vitalStderr() io.Writer {
	if e.stderrQueue == nil {
		return e.Stderr
	}
	return e.stderrQueue.Vital()
}

// joinLogs has the libraries write to a server's log, and its metrics count what the queues drop.
func (e *Env) joinLogs(log *slog.Logger, m *metrics.Metrics) {
	if e.stderrQueue == nil {
		return
	}
	slog.SetDefault(log)                                // net/http's clients
	klog.SetLogger(logr.FromSlogHandler(log.Handler())) // client-go
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	m.FollowDroppedLines("access", e.stdoutQueue.Dropped)
	m.FollowDroppedLines("main", e.stderrQueue.Dropped)
	m.FollowDroppedLines("audit", e.stderrQueue.DroppedVital)
}
