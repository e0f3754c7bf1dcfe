package rig

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// An SSHServer is OpenSSH's sshd on a pod's address, with one account: ann.
type SSHServer struct {
	Address string
	Home    string // ann's folder
	// ClientConfig is for the end of an ssh_config. It has ann's key, and accepts only this server's.
	ClientConfig string
}

// NewSSHServer starts one, which ends with the test.
func NewSSHServer(t testing.TB) *SSHServer {
	t.Helper()
	folder := t.TempDir()
	s := &SSHServer{Address: PodIP() + ":2222", Home: t.TempDir()}
	for _, key := range []string{"host", "ann"} {
		Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder+"/"+key)
	}
	config := kit.WriteFile(folder, "sshd_config", fmt.Sprintf(`ListenAddress %s
HostKey %[2]s/host
AuthorizedKeysFile %[2]s/ann.pub
StrictModes no
PidFile none
Subsystem sftp internal-sftp
`, s.Address, folder))
	accounts := kit.WriteFile(folder, "passwd", "ann:x:1000:1000::"+s.Home+":/bin/sh\n")
	// sshd insists on being started by its full path.
	command := Unprivileged(kit.Must(exec.LookPath("sshd")), "-D", "-e", "-f", config)
	Start(t, After("mount --bind "+accounts+" /etc/passwd", command...)...).Log.Await(t, "Server listening")
	s.ClientConfig = fmt.Sprintf(`
Host *
  User ann
  IdentityFile %s/ann
  UserKnownHostsFile %s
  BatchMode yes
`, folder, kit.WriteFile(folder, "known_hosts", "* "+kit.ReadFile(folder+"/host.pub")))
	return s
}
