package terminal

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/wire/tunnel"
)

// acceptErrorPause lets connections end, if there is no descriptor for another.
const acceptErrorPause = time.Second

// Connect is the command that opens a tunnel.
type Connect struct {
	Address   string `arg:"" name:"url" help:"The tunnel's URL."`
	Listen    string `env:"-" xor:"local" placeholder:"ADDR" help:"Where to take connections: a port on loopback, HOST:PORT, or unix:PATH. Default: a free port on loopback."`
	Stdio     bool   `env:"-" xor:"local,input" help:"Carry one connection on standard input and output, as for ssh's ProxyCommand."`
	TokenFile string `env:"-" placeholder:"FILE" help:"Has the token, and is read for each connection. Default: the token of gateway login."`
	NoBrowser bool   `env:"-" xor:"input" help:"If a login is needed, open its address yourself and paste the code."`
}

// Run implements the command. All that it has to say goes to standard error.
func (c *Connect) Run(ctx context.Context, command *kong.Context, in io.Reader, out io.Writer) error {
	to, err := parseTarget(c.Address, c.TokenFile)
	if err != nil {
		return err
	}
	login := func() error {
		return (&Login{Site{string(to.origin)}, c.NoBrowser}).Run(ctx, in, command.Stderr)
	}
	if c.Stdio {
		var conn *tunnel.Conn
		err := to.withLogin(login, func() (err error) {
			conn, err = to.open(ctx)
			return err
		})
		if err != nil {
			return err
		}
		return carry(conn, standardStreams{in, out})
	}
	local, err := parseLocalAddress(c.Listen)
	if err != nil {
		return err
	}
	if err := to.withLogin(login, func() error { return to.check(ctx) }); err != nil {
		return err
	}
	return (&forwarder{to, log.New(command.Stderr, "", 0)}).run(ctx, local)
}

// A forwarder opens a tunnel for each connection to a local address.
type forwarder struct {
	target
	log *log.Logger
}

// run serves until a signal comes, or the gateway refuses the caller.
func (f *forwarder) run(ctx context.Context, local localAddress) error {
	// A signal must let the listener close, which removes a Unix socket's file.
	untilSignal, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := local.listen(ctx)
	if err != nil {
		return err
	}
	if address, isTCP := listener.Addr().(*net.TCPAddr); isTCP && !address.IP.IsLoopback() {
		f.log.Printf("Warning: anyone who can reach %s uses this tunnel in your name.", address)
	}
	f.log.Printf("Listening on %s for %s. Press Ctrl-C to stop.", listener.Addr(), f.url)

	ctx, refuse := context.WithCancelCause(untilSignal)
	defer refuse(nil)
	var serving sync.WaitGroup
	serving.Go(func() { f.accept(ctx, listener, &serving, refuse) })
	<-ctx.Done()
	_ = listener.Close()
	serving.Wait()
	if untilSignal.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (f *forwarder) accept(ctx context.Context, listener net.Listener, serving *sync.WaitGroup, refuse func(error)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			f.log.Print(err)
			time.Sleep(acceptErrorPause)
		default:
			serving.Go(func() {
				if err := f.serve(ctx, conn.(localConn)); err != nil {
					refuse(err)
				}
			})
		}
	}
}

// serve reports a failure of one connection itself. It returns only a refusal that others would meet too.
func (f *forwarder) serve(ctx context.Context, local localConn) error {
	conn, err := f.open(ctx)
	if err == nil {
		stop := context.AfterFunc(ctx, func() {
			conn.End(tunnel.Closure{Code: tunnel.GoingAway})
			reset(local)
		})
		err = carry(conn, local)
		stop()
	}
	if err == nil {
		_ = local.Close()
		return nil
	}
	reset(local)
	closure, isClosed := errors.AsType[*tunnel.Closure](err)
	if _, isLocal := errors.AsType[localError](err); !isLocal && !isLasting(err) && ctx.Err() == nil {
		f.log.Print(err)
	}
	if isClosed && closure.Code == tunnel.AccessEnded {
		err = f.check(ctx) // a token that has only expired may have been replaced
	}
	if isLasting(err) {
		return err
	}
	return nil
}

// isLasting reports whether an error will come again until someone acts.
func isLasting(err error) bool {
	return errors.Is(err, errNoToken) || errors.Is(err, errNoTunnel) || isRefusal(err, http.StatusUnauthorized) ||
		isRefusal(err, http.StatusForbidden) || isRefusal(err, http.StatusNotFound)
}
