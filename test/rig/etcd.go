package rig

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"syscall"

	"github.com/gateway/gateway/test/kit"
)

func (c *Cluster) startEtcd(data string) (address string) {
	address = "http://" + c.IP + ":2379"
	c.etcd = Start(c.t, "etcd", "--data-dir", data,
		"--listen-client-urls", address, "--advertise-client-urls", address,
		"--listen-peer-urls", "http://"+c.IP+":2380",
		"--unsafe-no-fsync", "--heartbeat-interval", "10", "--election-timeout", "100").AwaitPort(c.IP + ":2379")
	return address
}

// BackUp copies etcd's data. Restore puts it back with no bump of the revision, and starts the API server again.
func (c *Cluster) BackUp() (restore func()) {
	backup := c.t.TempDir() + "/etcd"
	kit.Check(c.etcd.Process.Signal(syscall.SIGSTOP))
	kit.Check(os.CopyFS(backup, os.DirFS(c.folder+"/etcd")))
	kit.Check(c.etcd.Process.Signal(syscall.SIGCONT))
	return func() {
		c.Server.Kill()
		c.etcd.Kill()
		c.startEtcd(backup)
		c.StartServer()
	}
}

// Behind returns an administrator's kubeconfig for a proxy that gives each call to front, with the API server as next.
func (c *Cluster) Behind(front func(w http.ResponseWriter, r *http.Request, next http.Handler)) string {
	next := &httputil.ReverseProxy{
		Transport:     c.client.Client.Transport,
		ErrorLog:      log.New(io.Discard, "", 0),
		FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", c.IP+":6443"
			r.Out.Header.Set("Authorization", "Bearer "+adminToken)
		},
	}
	listener := kit.Listen(c.t, "127.0.0.1:0")
	kit.Serve(c.t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, next) }))
	return kit.Kubeconfig(c.t, listener.Addr().String())
}
