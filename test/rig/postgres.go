package rig

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// Unprivileged runs a command as user 1000. We are root in the tests' namespace, which PostgreSQL
// refuses, and which makes sshd try to change to users that do not exist there.
func Unprivileged(words ...string) []string {
	return append([]string{"unshare", "--user", "--map-user=1000", "--map-group=1000"}, words...)
}

// NewPostgresFolder returns a new data folder, whose superuser ann needs no password.
func NewPostgresFolder(t testing.TB) string {
	t.Helper()
	data := t.TempDir()
	Run(t, Unprivileged("initdb", "--no-sync", "--auth", "trust", "--username", "ann", data)...)
	kit.WriteFile(data, "pg_hba.conf", "host all all all trust\n")
	return data
}

// StartPostgres serves a data folder on a pod's address, which it returns.
func StartPostgres(t testing.TB, data string, flags ...string) string {
	t.Helper()
	ip := PodIP()
	command := append([]string{"postgres", "-D", data, "-h", ip, "-k", "", "-c", "fsync=off"}, flags...)
	Start(t, Unprivileged(command...)...).Log.Await(t, "ready to accept connections")
	return ip + ":5432"
}
