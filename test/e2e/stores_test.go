//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const sessionsUp = `gateway_watch_up{cluster="",source="sessions"`

// A sharedStore is a real one, and what can befall it.
type sharedStore struct {
	flags      []string // of the server and of the commands
	kill, back func()   // it keeps its data
	address    string   // of the server
	// through returns the flags for reaching it at another address.
	through func(address string) []string
	// forget drops the news of what has changed so far.
	forget func()
}

func kubernetesStore(t *testing.T, c *rig.Cluster) sharedStore {
	config := kit.ReadFile(c.Kubeconfig)
	address := c.IP + ":6443"
	flags := func(kubeconfig string) []string {
		return []string{"--session-store", "kubernetes", "--kubeconfig", kubeconfig}
	}
	return sharedStore{
		flags: flags(c.Kubeconfig), kill: func() { c.Server.Kill() }, back: c.StartServer, address: address,
		through: func(other string) []string {
			changed := bytes.ReplaceAll([]byte(config), []byte(address), []byte(other))
			return flags(kit.WriteFile(t.TempDir(), "kubeconfig", string(changed)))
		},
		forget: func() {}, // a watch that breaks off is never resumed
	}
}

func valkeyStore(v *rig.Valkey) sharedStore {
	through := func(address string) []string {
		return []string{"--session-store", "valkey", "--valkey-url", "valkey://" + address}
	}
	return sharedStore{
		flags: through(v.IP), address: v.IP + ":6379", through: through, back: v.StartServer,
		kill:   func() { v.Do("SAVE"); v.Kill() },
		forget: func() { v.Do("XTRIM", "gateway:changes", "MAXLEN", 0) },
	}
}

// A cable carries a replica's connections to its store.
type cable struct {
	address string
	isCut   atomic.Bool
	conns   sync.Map
}

// newCable listens on another port of the same host, for which the server's certificate holds too.
func newCable(t *testing.T, to string) *cable {
	host, _, _ := net.SplitHostPort(to)
	listener := kit.Listen(t, host+":0")
	c := &cable{address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.carry(client, to)
		}
	}()
	return c
}

func (c *cable) carry(client net.Conn, to string) {
	defer client.Close()
	c.conns.Store(client, true)
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	if c.isCut.Load() {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (c *cable) cut() {
	c.isCut.Store(true)
	for conn := range c.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

// watchRedemptions fails the test if a refresh token is sent twice.
func watchRedemptions(t *testing.T, p *rig.Provider) {
	var seen sync.Map
	intercept(p, func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		body := kit.Must(io.ReadAll(request.Body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		if _, isAgain := seen.LoadOrStore(kit.Must(url.ParseQuery(string(body))).Get("refresh_token"), true); isAgain {
			t.Error("a refresh token was redeemed twice")
		}
		next.ServeHTTP(w, request)
	})
	t.Cleanup(func() { p.Intercept.Store(nil) })
}

func operate(t *testing.T, flags []string, words ...string) *rig.Process {
	return rig.Start(t, slices.Concat([]string{binary}, words, flags)...)
}

func succeed(t *testing.T, flags []string, words ...string) string {
	t.Helper()
	return rig.Run(t, slices.Concat([]string{binary}, words, flags)...)
}

// siteFlags give routes that need no cluster.
func siteFlags(t *testing.T, annotations ...string) []string {
	site := app(t, "site", append(annotations, "prefix: /")...)
	return []string{"--manifests", kit.WriteFile(t.TempDir(), "site.yaml", site)}
}

type storeContract struct {
	sharedStore
	p *rig.Provider
}

func TestBothSharedStoresKeepOneContract(t *testing.T) {
	p := rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}, BackChannel: "http://127.0.0.1"})
	for name, open := range map[string]func(*testing.T) sharedStore{
		"kubernetes": func(t *testing.T) sharedStore { return kubernetesStore(t, sessionCluster(t)) },
		"valkey":     func(t *testing.T) sharedStore { return valkeyStore(rig.NewValkey(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := storeContract{open(t), p}
			t.Run("a refresh token is redeemed once", s.redeemOnce)
			t.Run("a sign-out holds everywhere within a second", s.signOut)
			t.Run("a provider's logout ends its sessions", s.providerLogout)
			t.Run("a block holds everywhere", s.block)
			t.Run("an outage and a restart are outlasted", s.outage)
			t.Run("a lost notification is made up for", s.lostNotification)
		})
	}
}

func (s storeContract) start(t *testing.T, flags ...string) *replicas {
	r := &replicas{t: t, p: s.p, flags: slices.Concat(siteFlags(t), s.flags, flags)}
	r.start()
	return r
}

func (s storeContract) redeemOnce(t *testing.T) {
	r := s.start(t, "--session-refresh", "200ms")
	at := both(signedIn(t, "admin"))
	watchRedemptions(t, s.p)
	kit.Eventually(t, func() error {
		var racing sync.WaitGroup
		for i := range 20 {
			racing.Go(func() { at[i%2].Get(home + "/").Want(http.StatusOK) })
		}
		racing.Wait()
		return kit.Differ("enough refreshes", r.refreshes("ok") >= 5, true)
	})
}

func (s storeContract) signOut(t *testing.T) {
	s.start(t)
	b, bystander := signedIn(t, "admin"), signedIn(t, "admin")
	cookie, token := b.Cookies(home), bearer(b.MintToken(home))
	other := kit.NewBrowser(t).Via("80", addressB)
	socket := other.Socket(home+"/ws", cookie)
	other.Get(home+"/", token).Want(http.StatusOK)

	b.Get(home + "/_oauth/logout")
	signedOut := time.Now()
	kit.AwaitClose(t, socket)
	kit.Between(t, "the time until the socket closed", time.Since(signedOut), 0, time.Second)
	other.Get(home+"/", cookie).Want(http.StatusSeeOther)
	other.Get(home+"/", token).Want(http.StatusUnauthorized)
	wantSignedIn(bystander)
}

func (s storeContract) providerLogout(t *testing.T) {
	s.start(t)
	s.p.SetAccount("lou", rig.Claims{})
	b, bystander := signedIn(t, "lou"), signedIn(t, "admin")
	token := s.p.Sign(rig.Claims{"sub": "lou", "jti": "1",
		"events": rig.Claims{"http://schemas.openid.net/event/backchannel-logout": rig.Claims{}}})
	kit.NewBrowser(t).Do(http.MethodPost, home+"/_oauth/backchannel-logout", bytes.NewBufferString("logout_token="+token),
		"Content-Type: application/x-www-form-urlencoded").Want(http.StatusOK)
	awaitSignedOut(b)
	wantSignedIn(bystander)
}

func (s storeContract) block(t *testing.T) {
	r := s.start(t, "--oidc-audiences", "api", "--admin-groups", "ops")
	s.p.SetAccount("bea", rig.Claims{"groups": []string{"sales"}})
	b, admin := signedIn(t, "bea"), signedIn(t, "admin")
	jwt := bearer(s.p.Sign(rig.Claims{"sub": "bea", "preferred_username": "bea", "aud": "api"}))
	socket := b.Via("80", addressB).Socket(home + "/ws")
	inTab := append([]string{"Sec-Fetch-Dest: document"}, kit.Navigation...)
	admin.Get(home+"/_oauth/admin/sessions", inTab...).Want(http.StatusOK, "bea", "sales")
	kit.Contains(t, succeed(t, s.flags, "sessions", "list", "--cookie-secret", rig.CookieSecret), "bea", "sales")

	kit.Contains(t, operate(t, s.flags, "users", "block", "Bea").Failure(), `did you mean "bea"?`)
	kit.Contains(t, succeed(t, s.flags, "users", "block", "bea"), "blocked bea, and ended 1 session")
	kit.AwaitClose(t, socket)
	awaitSignedOut(b)
	r.b.Log.Await(t, "audit=blocked", "audit=revoked")
	r.restart()
	for _, at := range both(kit.NewBrowser(t)) {
		at.Get(home+"/", jwt).Want(http.StatusForbidden)
	}
	kit.NewBrowser(t).SignIn(home+"/", "bea").Want(http.StatusForbidden, "blocked")
	wantSignedIn(admin)
	kit.Contains(t, succeed(t, s.flags, "users", "list"), "admin", "blocked")

	succeed(t, s.flags, "users", "unblock", "bea")
	r.a.Log.Await(t, "audit=unblocked")
	signedIn(t, "bea")
	succeed(t, s.flags, "users", "release", "admin")
	r.b.Log.Await(t, "a user name was released")
}

func (s storeContract) outage(t *testing.T) {
	r := s.start(t)
	b := signedIn(t, "admin")
	wantSignedIn(b)
	socket := b.Via("80", addressB).Socket(home + "/ws")
	s.kill()
	r.a.AwaitMetric(sessionsUp, 0)
	r.b.AwaitMetric(sessionsUp, 0)
	wantSignedIn(b)
	kit.NewBrowser(t).SignIn(home+"/", "viewer").Want(http.StatusServiceUnavailable)

	s.back()
	r.a.AwaitMetric(sessionsUp, 1)
	r.b.AwaitMetric(sessionsUp, 1)
	wantSignedIn(b)
	wantSignedIn(signedIn(t, "viewer"))
	kit.Equal(t, "the socket's fault", kit.Ping(socket), nil)
	b.Get(home + "/_oauth/logout")
	kit.AwaitClose(t, socket)
}

func (s storeContract) lostNotification(t *testing.T) {
	link, site := newCable(t, s.address), siteFlags(t)
	serve(t, s.p, slices.Concat(site, s.flags)...)
	far := serve(t, s.p, slices.Concat(site, s.through(link.address), []string{"--listen", addressB})...)
	b, bystander := signedIn(t, "admin"), signedIn(t, "viewer")
	cookie, other := b.Cookies(home), kit.NewBrowser(t).Via("80", addressB)
	socket, spared := other.Socket(home+"/ws", cookie), bystander.Via("80", addressB).Socket(home+"/ws")

	link.cut()
	far.AwaitMetric(sessionsUp, 0)
	b.Get(home + "/_oauth/logout")
	s.forget()
	other.Get(home+"/", cookie).Want(http.StatusOK)
	link.isCut.Store(false)
	kit.AwaitClose(t, socket)
	other.Get(home+"/", cookie).Want(http.StatusSeeOther)
	wantSignedIn(bystander)
	kit.Equal(t, "the fault of another's socket", kit.Ping(spared), nil)
}
