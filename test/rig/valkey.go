package rig

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/gateway/gateway/test/kit"
)

// A Valkey is a server on a pod's address. It saves its data only when it is told to.
type Valkey struct {
	*Process
	IP, URL string
	t       testing.TB
	command []string
}

// NewValkey starts one. Later flags override the usual ones.
func NewValkey(t testing.TB, flags ...string) *Valkey {
	ip := PodIP()
	v := &Valkey{IP: ip, URL: "valkey://" + ip, t: t}
	v.command = slices.Concat([]string{
		"valkey-server", "--bind", ip, "--protected-mode", "no", "--dir", t.TempDir(), "--save", "",
	}, flags)
	v.StartServer()
	return v
}

// StartServer starts it again after Kill, with what it last saved.
func (v *Valkey) StartServer() {
	v.Process = Start(v.t, v.command...)
	v.Log.Await(v.t, "Ready to accept connections")
}

// Do sends a command that must succeed.
func (v *Valkey) Do(command string, args ...any) any {
	conn := kit.Must(redis.Dial("tcp", v.IP+":6379"))
	defer func() { _ = conn.Close() }()
	return kit.Must(conn.Do(command, args...))
}

// Calls returns how often a command has been run, also by scripts.
func (v *Valkey) Calls(command string) int {
	_, rest, _ := strings.Cut(string(v.Do("INFO", "commandstats").([]byte)), "cmdstat_"+command+":calls=")
	count, _, _ := strings.Cut(rest, ",")
	calls, _ := strconv.Atoi(count) // one that has not been run has no line
	return calls
}
