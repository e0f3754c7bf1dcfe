package integration

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

const (
	consolePath = "/_oauth/admin"
	forOps      = "--admin-groups=ops"
	inTab       = "Sec-Fetch-Dest: document"
)

var markup = regexp.MustCompile(`(?s)<style>.*?</style>|<[^>]*>`)

// consoleText returns the words on one of the console's pages.
func (s *stack) consoleText(b *kit.Browser, path string) string {
	s.t.Helper()
	page := b.Visit(s.home+consolePath+path, inTab).Want(http.StatusOK)
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page.Body, " "))), " ")
}

func TestOnlyAnAdminsTabGetsTheConsole(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "hidden", "subdomain: wiki"), forOps, "--oidc-audiences", "api")
	admin, address := s.signedIn("admin"), s.home+consolePath
	tab := append(slices.Clip(kit.Navigation), inTab)
	page := admin.Get(address, tab...).Want(http.StatusOK, "default/hidden")
	kit.Contains(t, page.Header.Get("Content-Security-Policy"), "sandbox", "frame-ancestors 'none'")
	kit.Equal(t, "caching", page.Header.Get("Cache-Control"), "no-store")
	kit.Contains(t, admin.Visit(s.home).Body, consolePath)
	s.browser().Get(s.checks+consolePath, append(tab, admin.Cookies(s.home), "Host: "+s.home[len("http://"):])...).
		Want(http.StatusOK, "default/hidden")

	viewer := s.signedIn("viewer")
	viewer.Get(address, tab...).Want(http.StatusForbidden, "--admin-groups")
	kit.Omits(t, viewer.Visit(s.home).Body, consolePath)
	for _, headers := range [][]string{
		kit.Fetch, kit.Navigation, append(slices.Clip(kit.Navigation), "Sec-Fetch-Dest: iframe"),
		append(slices.Clip(tab), "Service-Worker-Navigation-Preload: true"),
	} {
		admin.Get(address, headers...).Want(http.StatusForbidden, "only in a browser")
	}
	admin.Do("POST", address, nil, tab...).Want(http.StatusForbidden, "changes nothing")
	admin.Visit(s.on("wiki.apps.example.test")).Want(http.StatusOK)
	admin.Get(s.on("wiki.apps.example.test")+consolePath, tab...).Want(http.StatusNotFound)
	jwt := s.idp.Sign(devidp.Claims{
		"sub": "admin", "aud": "api", "preferred_username": "admin", "groups": []string{"ops"},
	})
	for _, token := range []string{admin.MintToken(s.home), jwt} {
		s.browser().Get(s.home+"/_oauth/userinfo", bearer(token)).Want(http.StatusOK, "ops")
		s.browser().Get(address, append(tab, "X-Gateway-Token: "+token)...).Want(http.StatusForbidden, "takes no token")
	}

	for _, headers := range [][]string{tab, kit.Fetch, {bearer("gwt_wrong")}} {
		got, none := s.browser().Get(address, headers...), s.browser().Get(s.home+"/_oauth/other", headers...)
		withoutID := func(r kit.Reply) string {
			return fmt.Sprint(r.Status, strings.ReplaceAll(r.Body, r.Header.Get("X-Request-Id"), ""))
		}
		kit.Equal(t, "what a stranger gets", withoutID(got), withoutID(none))
	}
	off := start(t, "")
	off.signedIn("admin").Get(off.home+consolePath, tab...).Want(http.StatusNotFound)
}

func TestTheConsoleShowsWhoCanReachWhat(t *testing.T) {
	t.Parallel()
	const hostile = `<script>alert("x")</script>`
	route := func(name string, rules ...string) string {
		return kit.Service(name, append(rules, "prefix: /"+name)...)
	}
	s := start(t, app(t, "books", "prefix: /books", "allow-groups: ops", "read-only-groups: audit")+
		route("open", "auth: none")+route("office", "allow-cidrs: 10.0.0.0/8")+route("pay", "require-acr: mfa")+
		route("odd", "title: "+hostile, "allow-groups: "+hostile)+route("typo", "timeout: "+hostile)+
		kit.Namespace("hr", "allow-groups: audit")+kit.Service("hr/files", "host: hr.test")+
		kit.Repeat(60, kit.Service("zz/app#", "host: app#.test"), ""), forOps, "--allow-groups", "staff,ops")
	admin := s.signedIn("admin")
	for path, want := range map[string][]string{
		"":              {"groups ops; read-only groups audit Running 1 endpoint", "public everyone", "1 to 50 of 67"},
		"?page=9":       {"51 to 67 of 67"},
		"?q=AUDIT+book": {"1 to 1 of 1"},
		"?q=files":      {"and by Namespace hr"},
		"/problems":     {"Service default/typo RouteBroken"},
		"/groups?groups=ops,audit": {
			"Signed out Signed in ops audit *", "/books no no yes read-only", "/open yes yes yes yes", "/typo no no no no",
			"/office no conditional on the client's address", "/pay no conditional on a step-up", "hr.test/ no no no yes",
		},
		"/groups":                                    {hostile + " * audit * ops"},
		"/explain?url=/books&user=admin":             {"allow (admitted)", "your own session"},
		"/explain?url=/books&user=viewer":            {"unknown (not_given)", "kept in cookies"},
		"/explain?url=/books&user=v&groups=staff":    {"deny (not_admitted)"},
		"/explain?url=/books&user=v&groups=audit":    {"deny (not_a_member)"},
		"/explain?url=/office&user=admin&from=::1":   {"deny (wrong_address)"},
		"/explain?url=/office&user=admin&from=there": {"write one such as"},
		"/sessions": {"who is signed in is not known"},
		"/blocks":   {"cannot block anyone"},
	} {
		kit.Contains(t, s.consoleText(admin, path), want...)
	}
	const typed = "%22%3E%3Cscript%3E"
	admin.Get(s.home + "/<script>").Want(http.StatusNotFound)
	for _, path := range []string{
		"", "?q=" + typed, "/problems", "/groups", "/groups?groups=" + typed, "/refusals",
		"/explain?url=/odd&groups=a&user=" + typed,
	} {
		page := admin.Visit(s.home+consolePath+path, inTab).Want(http.StatusOK, "&lt;script&gt;")
		kit.Omits(t, page.Body, "<script")
	}
}

func TestEachRefusalIsFoundByItsRequestID(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	tcp := s.reserve()
	s.idp.SetAccounts(account("admin", "ops", "staff"), account("viewer", "staff"), account("outsider"))
	judge := backend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(403) }))
	s.start(app(t, "books", "prefix: /books", "allow-groups: ops")+
		app(t, "office", "prefix: /office", "auth: none", "allow-cidrs: 10.0.0.0/8")+
		app(t, "small", "prefix: /small", "auth: none", "max-body: 1")+appAt("judge", judge)+app(t, "shop")+
		kit.Ingress("shop", "shop.test", []string{"/"}, "auth: none",
			kit.NginxPrefix+"auth-url: http://judge.default.svc.cluster.local/")+
		kit.Service("db", "listener: db", "auth: none", "allow-cidrs: 10.0.0.0/8"),
		append([]string{forOps, "--allow-groups", "staff", "--listener", "db=tcp://" + tcp}, asNginx...)...)
	admin, viewer, stranger := s.signedIn("admin"), s.signedIn("viewer"), s.browser()
	const secret = "?key=hunter2"
	check := func(path string, headers ...string) kit.Reply {
		return dialects["traefik"](stranger, s.checks, "GET", s.home+path+secret, headers...)
	}
	for _, tt := range []struct {
		reply kit.Reply
		want  []string
	}{
		{viewer.Get(s.home + "/books" + secret), []string{"not_admitted", "viewer", "default/books", "[ops]", "127.0.0.1"}},
		{viewer.Get(s.home + "/nothing" + secret), []string{"no_route", "viewer"}},
		{stranger.Get(s.home+"/books"+secret, kit.Fetch...), []string{"signed_out", "default/books"}},
		{stranger.Get(s.home + "/office"), []string{"wrong_address", "127.0.0.1", "default/office"}},
		{stranger.Get(s.on("shop.test")), []string{"guard", "ingress/default/shop"}},
		{stranger.Do("PUT", s.home+"/small", strings.NewReader("long")), []string{"route_refused", "413"}},
		{s.browser().SignIn(s.home+"/books"+secret, "outsider"), []string{"not_a_member", "outsider", "default/books"}},
		{check("/books", viewer.Cookies(s.home)), []string{"not_admitted", "viewer"}},
		{check("/books", "X_Forwarded_User: boss"), []string{"forged_header", "default/books"}},
	} {
		id := tt.reply.Header.Get("X-Request-Id")
		kit.Equal(t, tt.want[0]+": the length of its ID", len(id), 32)
		s.log.Await(t, id)
		kit.Contains(t, regexp.MustCompile(".*"+id).FindString(s.log.String()), tt.want...)
		text := s.consoleText(admin, "/refusals?q="+id)
		kit.Contains(t, text, tt.want...)
		kit.Omits(t, text+s.log.String(), "hunter2")
	}
	kit.Equal(t, "the connection", kit.Converse(t, tcp, "x"), "")
	s.log.Await(t, "reason=wrong_address route=default/db")
	kit.Contains(t, s.consoleText(admin, "/refusals?q=127.0.0.1"), "TCP default/db")
	admin.Get(s.home + "/books").Want(http.StatusOK)
	kit.Contains(t, s.consoleText(admin, "/refusals?q=admin"), "No such refusal")
}

func TestTheConsoleAsksEachReplicaAndNamesThoseThatDoNotAnswer(t *testing.T) {
	t.Parallel()
	s, other := newStack(t), newStack(t)
	other.idp, other.home = s.idp, s.home
	manifests := app(t, "books", "prefix: /books", "allow-groups: ops")
	other.start(manifests, forOps)
	foreign := start(t, "", forOps, "--cookie-secret", strings.Repeat("x", 32))
	silent := rawBackend(t, func(_ net.Conn, from *bufio.Reader) { _, _ = io.Copy(io.Discard, from) })
	echo := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	peers := strings.Join([]string{s.admin, other.admin, foreign.admin, silent, echo}, ",")
	s.start(manifests, forOps, "--admin-peers", strings.ReplaceAll(peers, "http://", ""))
	viewer, admin := s.signedIn("viewer"), s.signedIn("admin")
	viewer.Get(s.home + "/books/here").Want(http.StatusForbidden)
	other.through(viewer).Get(s.home + "/books/there").Want(http.StatusForbidden)

	var text string
	kit.Eventually(t, func() error {
		text = s.consoleText(admin, "/refusals?q=viewer")
		return kit.Lacks(text, "/books/there", "another cookie secret", "not sealed")
	})
	kit.Equal(t, "its own refusals", strings.Count(text, "/books/here"), 1)
	kit.Contains(t, text, silent+" did not answer", echo+" did not answer", foreign.admin[len("http://"):]+" did not")
	s.browser().Do("POST", other.admin+"/refusals", strings.NewReader(`{"query": "viewer"}`)).Want(http.StatusForbidden)
}

func TestAConnectionThatLosesItsAccessIsLogged(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	tcp, db := s.reserve(), rawBackend(t, kit.Greeter("db"))
	s.start(appAt("db", db, "listener: db", "auth: none"), "--listener", "db=tcp://"+tcp)
	kit.Equal(t, "greeting", nextLine(bufio.NewReader(kit.Dial(t, tcp))), "db\n")
	s.apply(appAt("db", db, "listener: db", "auth: none", "allow-cidrs: 10.0.0.0/8"))
	s.log.Await(t, "reason=access_ended route=default/db cause=wrong_address client=127.0.0.1")
}
