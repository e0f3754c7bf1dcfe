package integration

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/cli/terminal"
	"github.com/gateway/gateway/test/kit"
)

const asTerminal = "TEST_AS_TERMINAL"

// actAsTerminalIfAsked makes this process one of the terminal's commands.
// Those take their CAs, browser and config folder from the environment, which tests in one process would share.
func actAsTerminalIfAsked() {
	if os.Getenv(asTerminal) == "" {
		return
	}
	var commands struct {
		Login      terminal.Login      `cmd:""`
		Token      terminal.Token      `cmd:""`
		Connect    terminal.Connect    `cmd:""`
		Logout     terminal.Logout     `cmd:""`
		Credential terminal.Credential `cmd:""`
	}
	command := kong.Parse(&commands, kong.BindTo(context.Background(), (*context.Context)(nil)),
		kong.BindTo(os.Stdin, (*io.Reader)(nil)), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	command.FatalIfErrorf(command.Run())
	os.Exit(0)
}

// A shell is one person's terminal, which trusts the test CA and opens no browser.
type shell struct {
	t      *testing.T
	folder string
	env    []string
}

func newShell(t *testing.T) shell {
	sh := shell{t: t, folder: t.TempDir()}
	kit.WriteFile(sh.folder, "ca.pem", kit.CA().PEM)
	return sh
}

// A command is running in a shell.
type command struct {
	t       *testing.T
	process *exec.Cmd
	in      io.WriteCloser
	out     kit.Log
}

func (sh shell) start(args ...string) *command {
	ctx, cancel := context.WithTimeout(sh.t.Context(), 2*kit.Patience)
	c := &command{t: sh.t, process: exec.CommandContext(ctx, kit.Must(os.Executable()), args...)}
	c.process.Env = []string{asTerminal + "=1", "HOME=" + sh.folder, "SSL_CERT_FILE=" + sh.folder + "/ca.pem",
		"GORACE=atexit_sleep_ms=0"}
	c.process.Env = append(c.process.Env, sh.env...)
	c.process.Stdout, c.process.Stderr = &c.out, &c.out
	c.in = kit.Must(c.process.StdinPipe())
	kit.Check(c.process.Start())
	sh.t.Cleanup(func() {
		cancel()
		_ = c.process.Wait() // the test may have waited already
	})
	return c
}

// address waits for the URL that the command prints with a part.
func (c *command) address(part string) string {
	c.t.Helper()
	c.out.Await(c.t, part)
	return regexp.MustCompile(`https?://\S*` + part + `\S*`).FindString(c.out.String())
}

func (c *command) paste(line string) *command {
	kit.Must(fmt.Fprintln(c.in, line))
	return c
}

// exits ends the command's input, and returns its output.
func (c *command) exits(status int, parts ...string) string {
	c.t.Helper()
	_ = c.in.Close()
	_ = c.process.Wait() // the status says as much
	kit.Equal(c.t, "the status after "+c.out.String(), c.process.ProcessState.ExitCode(), status)
	kit.Contains(c.t, c.out.String(), parts...)
	return strings.TrimSpace(c.out.String())
}
