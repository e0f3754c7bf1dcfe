// Command gateway is a Kubernetes ingress with sign-in built in, and a
// forward-auth server for other proxies. Start with "gateway demo".
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/cli/demo"
	"github.com/gateway/gateway/internal/cli/terminal"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/config/dropin"
	"github.com/gateway/gateway/internal/inspect"
	"github.com/gateway/gateway/internal/server"
	"github.com/gateway/gateway/internal/server/memory"
)

type commands struct {
	Serve              serve               `cmd:"" help:"Run the proxy and the forward-auth server."`
	Demo               demo.Command        `cmd:"" help:"Try it on this machine, with no cluster and no provider."`
	TraefikForwardAuth traefikForwardAuth  `cmd:"" passthrough:"" help:"Stand in for traefik-forward-auth, configured as it is."`
	Check              inspect.Check       `cmd:"" help:"Validate manifests offline."`
	Routes             inspect.Routes      `cmd:"" help:"Print the routes and their problems."`
	Explain            inspect.Explain     `cmd:"" help:"Say which route takes a URL, the verdict, and why."`
	Access             inspect.Access      `cmd:"" help:"List who can reach what."`
	Diff               inspect.Diff        `cmd:"" help:"Say who gains or loses access between two sets of manifests."`
	Sessions           inspect.Sessions    `cmd:"" help:"List, revoke or move sessions in a shared store."`
	Users              inspect.Users       `cmd:"" help:"List, block or release people in a shared store."`
	Login              terminal.Login      `cmd:"" help:"Get a token for curl, git and other tools, by way of your browser."`
	Token              terminal.Token      `cmd:"" help:"Print that token."`
	Logout             terminal.Logout     `cmd:"" help:"End that token."`
	Credential         terminal.Credential `cmd:"" help:"Give that token to git, as its credential helper."`
	Connect            terminal.Connect    `cmd:"" help:"Open a tunnel to a database, SSH or another TCP service."`
	Keygen             keygen              `cmd:"" help:"Print a new cookie secret."`
	Version            version             `cmd:"" help:"Print the version."`
	Completion         completion          `cmd:"" help:"Print a script for shell completion."`
}

func main() {
	env := server.System()
	env.Started = memory.Pace()
	memory.KeepWithin(env.Memory)
	if len(os.Args) > 1 && runsServer(os.Args[1]) {
		env.QueueLogs()
	}
	env.Exit(run(context.Background(), os.Args[1:], os.Stdin, env))
}

func runsServer(command string) bool {
	return slices.Contains([]string{"serve", "demo", "traefik-forward-auth"}, command)
}

func newParser(options ...kong.Option) *kong.Kong {
	options = append(options,
		kong.Name("gateway"),
		kong.Description("A Kubernetes ingress with sign-in built in."),
		kong.DefaultEnvars("GATEWAY"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	return kong.Must(&commands{}, options...)
}

func run(ctx context.Context, args []string, in io.Reader, env server.Env) error {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	parser := newParser(
		kong.Writers(env.Stdout, env.Stderr),
		kong.Exit(func(int) { env.Exit(nil) }), // after --help
		kong.Bind(env),
		kong.BindTo(in, (*io.Reader)(nil)),
		kong.BindTo(env.Stdout, (*io.Writer)(nil)),
	)
	command, err := parser.Parse(args)
	if err != nil && strings.Contains(err.Error(), `unknown unit "d"`) {
		return fmt.Errorf("%w; the largest unit is h, so a week is 168h", err)
	}
	if err != nil && args[0] == "diff" {
		err = inspect.Trouble{Cause: err}
	}
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	// Any other command has nothing to finish, so a signal ends it at once.
	if runsServer(command.Selected().Name) {
		untilSignal, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(untilSignal, stop) // a second signal ends the drain
		ctx = untilSignal
	}
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run()
}

type serve struct{ config.Serve }

func (c *serve) Run(ctx context.Context, env server.Env) error {
	return server.Serve(ctx, &c.Serve, env)
}

type traefikForwardAuth struct {
	Args []string `arg:"" optional:""`
}

func (c *traefikForwardAuth) Run(ctx context.Context, env server.Env) error {
	settings, err := dropin.Load(c.Args, os.LookupEnv)
	if errors.Is(err, dropin.ErrHelp) {
		return dropin.Usage(env.Stdout)
	} else if err != nil {
		return err
	}
	return server.ServeDropIn(ctx, settings, env)
}

type keygen struct{}

func (keygen) Run(out io.Writer) error {
	_, err := fmt.Fprintln(out, rand.Text()+rand.Text())
	return err
}
