package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAStreamFollowsItsOwnRoutesPresentRule(t *testing.T) {
	t.Parallel()
	address := backend(t, kit.Echo("lab"))
	site := app(t, "site", "prefix: /", "auth: none")
	s := start(t, site+appAt("lab", address, "prefix: /lab"))
	admin, viewer := s.signedIn("admin"), s.signedIn("viewer")
	kept, lost := admin.Socket(s.home+"/lab/ws"), viewer.Socket(s.home+"/lab/ws")
	events := kit.Must(admin.Client.Get(s.home + "/lab/events")) //nolint:bodyclose // on the next line
	defer events.Body.Close()

	s.apply(site + appAt("lab", address, "prefix: /moved", "allow-groups: ops"))
	kit.AwaitClose(t, lost)
	kit.Equal(t, "the socket of someone who is still admitted", kit.Ping(kept), nil)

	s.apply(site + appAt("lab", address, "prefix: /moved", "enabled: false"))
	kit.AwaitClose(t, kept)
	_, err := io.ReadAll(events.Body)
	kit.Equal(t, "the end of an event stream", err, io.ErrUnexpectedEOF)
}

func TestATCPConnectionFollowsItsOwnRoutesPresentRule(t *testing.T) {
	t.Parallel()
	greeter := rawBackend(t, kit.Greeter("hello"))
	route := func(name string, annotations ...string) string {
		return appAt(name, greeter, append(annotations, "auth: none")...)
	}
	for change, manifests := range map[string]string{
		"disabled":            route("db", "listener: db", "enabled: false"),
		"moved and tightened": route("db", "listener: other", "allow-cidrs: 192.0.2.1") + route("heir", "listener: db"),
		"replaced":            route("heir", "listener: db"),
	} {
		s := newStack(t)
		db, other, spare := s.reserve(), s.reserve(), s.reserve()
		bystander := route("spare", "listener: spare")
		s.start(route("db", "listener: db")+bystander,
			"--listener", "db=tcp://"+db+",other=tcp://"+other+",spare=tcp://"+spare)
		connect := func(address string) (net.Conn, *bufio.Reader) {
			conn := kit.Dial(t, address)
			reader := bufio.NewReader(conn)
			kit.Equal(t, "greeting", kit.Must(reader.ReadString('\n')), "hello\n")
			return conn, reader
		}
		kept, keptReader := connect(spare)
		_, reader := connect(db)
		s.apply(manifests + bystander)
		_, err := reader.ReadByte()
		kit.Equal(t, change, err, io.EOF)
		kit.Must(fmt.Fprintln(kept, "ping"))
		kit.Equal(t, "another route's connection", kit.Must(keptReader.ReadString('\n')), "ping\n")
	}
}

// connectionAuth is a backend that signs in a connection in two steps, as NTLM does.
func connectionAuth(conn net.Conn, reader *bufio.Reader) {
	var greeted bool
	var user string
	for {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		var scheme, token string
		_, _ = fmt.Sscan(request.Header.Get("Authorization"), &scheme, &token) // there may be none
		if token == "hello" {
			greeted = true
		} else if greeted && token != "" {
			user = token
		}
		status := http.StatusUnauthorized
		if user != "" {
			status = http.StatusOK
		}
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s", status, len(user), user)
	}
}

func TestAConnectionThatABackendSignsInBelongsToOneClient(t *testing.T) {
	t.Parallel()
	pods := kit.Endpoints("site", rawBackend(t, connectionAuth), rawBackend(t, connectionAuth))
	s := start(t, kit.Service("site", "prefix: /", "auth: none")+pods, "--trusted-proxies", "127.0.0.1")
	for _, scheme := range []string{"NTLM", "negotiate"} {
		ann, bob := s.browser(), s.browser()
		for user, b := range map[string]*kit.Browser{"ann": ann, "bob": bob} {
			b.Get(s.home+"/", "Authorization: "+scheme+" hello").Want(http.StatusUnauthorized)
			b.Get(s.home+"/", "Authorization: "+scheme+" "+user).Want(http.StatusOK, user)
		}
		for range 4 {
			s.browser().Get(s.home + "/").Want(http.StatusUnauthorized)
			ann.Get(s.home+"/").Want(http.StatusOK, "ann")
			bob.Get(s.home+"/").Want(http.StatusOK, "bob")
			// A proxy in front carries another client on the same connection.
			ann.Get(s.home+"/", "X-Forwarded-For: 192.0.2.1").Want(http.StatusUnauthorized)
		}
	}
}

func TestLeadingSpaceHidesNoConnectionSignIn(t *testing.T) {
	t.Parallel()
	s, _ := startTLS(t, t.TempDir(), appAt("site", rawBackend(t, connectionAuth), "prefix: /", "auth: none"))
	ann := s.browser()
	ann.Get(s.home+"/", "Authorization:  Negotiate hello")
	kit.Equal(t, "protocol", ann.Get(s.home+"/", "Authorization:  Negotiate ann").Want(http.StatusOK).Proto, "HTTP/2.0")
	s.browser().Get(s.home + "/").Want(http.StatusUnauthorized)
}

func TestAStreamIsNotHandedToALaxerRouteOfItsService(t *testing.T) {
	t.Parallel()
	address := backend(t, kit.Echo("site"))
	annotations := []string{"prefix: /", "auth: none", "prefix.admin: /admin", "auth.admin: required"}
	s := start(t, appAt("site", address, annotations...))
	b := s.signedIn("admin")
	guarded, public := b.Socket(s.home+"/admin/ws"), b.Socket(s.home+"/ws")
	s.apply(appAt("site", address, append(annotations, "enabled.admin: false")...))
	kit.AwaitClose(t, guarded)
	kit.Equal(t, "the other route's socket", kit.Ping(public), nil)
}
