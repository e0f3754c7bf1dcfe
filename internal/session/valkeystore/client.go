// Package valkeystore keeps session records, and the counts of rate limits, in Valkey or Redis.
package valkeystore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	callTimeout    = 2 * time.Second
	maxConnections = 32
	// connectionLasts bounds how long a name that has come to mean another server goes unnoticed.
	connectionLasts = time.Minute
)

// A Server says how to reach Valkey.
type Server struct {
	Address  string // a host and a port
	Database int
	Username string
	Password func() string // is asked for each new connection
	UsesTLS  bool
	Roots    *x509.CertPool // nil for the system's
}

// String has no secret.
func (s Server) String() string {
	if s.Database != 0 {
		return fmt.Sprintf("Valkey at %s/%d", s.Address, s.Database)
	}
	return "Valkey at " + s.Address
}

var errClusterMode = errors.New("it is in cluster mode, which is not supported; use a server with one primary")

func (s Server) dial(ctx context.Context) (redis.Conn, error) {
	deadline, _ := ctx.Deadline() // each call has one
	conn, err := redis.DialContext(ctx, "tcp", s.Address,
		redis.DialDatabase(s.Database), redis.DialUsername(s.Username), redis.DialPassword(s.Password()),
		redis.DialUseTLS(s.UsesTLS), redis.DialTLSConfig(&tls.Config{RootCAs: s.Roots, MinVersion: tls.VersionTLS12}),
		redis.DialTLSHandshakeTimeout(time.Until(deadline)))
	if err != nil {
		return nil, err
	}
	// A user may lack the right to ask. Any other fault shows in the first call.
	info, _ := redis.String(redis.DoContext(conn, ctx, "INFO", "cluster"))
	if strings.Contains(info, "cluster_enabled:1") {
		return nil, errors.Join(errClusterMode, conn.Close())
	}
	return conn, nil
}

// A client runs scripts on a pool of connections.
type client struct {
	server Server
	pool   *redis.Pool
	// failed is when a connection last did, in Unix nanoseconds. Those that were idle then are not used again:
	// they may lead to a server that is gone, or is no longer the primary.
	failed atomic.Int64
}

var errSuspect = errors.New("the connection is older than a failure")

func newClient(server Server) *client {
	c := &client{server: server}
	c.pool = &redis.Pool{
		DialContext: server.dial, MaxActive: maxConnections, MaxIdle: maxConnections, Wait: true,
		MaxConnLifetime: connectionLasts, IdleTimeout: connectionLasts,
		TestOnBorrow: func(_ redis.Conn, lastUsed time.Time) error {
			if lastUsed.UnixNano() <= c.failed.Load() {
				return errSuspect
			}
			return nil
		},
	}
	return c
}

// Close ends the connections.
func (c *client) Close() { _ = c.pool.Close() }

func (c *client) run(ctx context.Context, script *redis.Script, args ...any) (reply any, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := c.pool.GetContext(ctx)
	if err == nil {
		reply, err = script.DoContext(ctx, conn, args...)
		_ = conn.Close() // gives it back
		if mayBeFailover(err) {
			c.failed.Store(time.Now().UnixNano())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", c.server, err, fixFor(err))
	}
	return reply, nil
}

func mayBeFailover(err error) bool {
	if refusal, is := errors.AsType[redis.Error](err); is {
		return strings.Contains(string(refusal), "READONLY")
	}
	return err != nil && !errors.Is(err, context.Canceled)
}

func fixFor(err error) string {
	switch code, _, _ := strings.Cut(err.Error(), " "); {
	case code == "NOAUTH" || code == "WRONGPASS":
		return "; check --valkey-password-file, and the user in --valkey-url"
	case code == "READONLY":
		return "; --valkey-url must lead to the primary"
	case code == "OOM":
		return "; raise the server's maxmemory"
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return "; give its CA in --valkey-ca-file"
	}
	return ""
}
