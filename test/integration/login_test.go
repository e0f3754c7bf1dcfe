package integration

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// manyGroups fill a cookie to about 100 bytes below its limit. That leaves room for chance in how well it compresses.
const manyGroups = 97

// startTwoOverHTTPS starts two replicas for https://apps.localhost. Its port is that of a balancer, which
// takes each connection to the next of those that it is given. The account "many" almost fills a cookie.
func startTwoOverHTTPS(t *testing.T, balanced func(a, b *stack) []string) (a, b *stack) {
	a, b = newStack(t), newStack(t)
	front, addresses := kit.Listen(t, "127.0.0.1:0"), balanced(a, b)
	var connections atomic.Int64
	kit.ServeRaw(front, func(client net.Conn, from *bufio.Reader) {
		replica, err := net.Dial("tcp", addresses[int(connections.Add(1))%len(addresses)])
		if err != nil {
			return
		}
		defer replica.Close()
		go func() {
			_, _ = io.Copy(client, replica)
			_ = client.Close()
		}()
		_, _ = io.Copy(replica, from)
	})
	groups := kit.RandomGroups(manyGroups - 1)
	a.idp.SetAccounts(account("viewer", "staff"), account("many", append(groups, "last")...))
	a.home = "https://apps.localhost:" + kit.Port(front.Addr().String())
	b.idp, b.home = a.idp, a.home
	manifests := app(t, "site", "prefix: /") + app(t, "wiki", "subdomain: wiki") +
		app(t, "last", "prefix: /last", "allow-groups: last")
	certificate := kit.Issue("file", "apps.localhost", "*.apps.localhost").Flags(t.TempDir())
	for _, s := range []*stack{a, b} {
		s.start(manifests, append([]string{"--listen", s.reserve(), "--tls-listen", s.address}, certificate...)...)
	}
	return a, b
}

func inTurn(a, b *stack) []string { return []string{a.address, b.address} }

// confirmOn signs in, presses Allow on one replica, and returns the code that is to be pasted.
func confirmOn(s *stack, address, user string) string {
	b := s.through(s.browser())
	allowed := b.Submit(b.SignIn(address, user), "", "").Want(http.StatusSeeOther)
	_, code, _ := strings.Cut(allowed.Location(), "#")
	return code
}

func TestALoginOverHTTPSOpensOneHostOnBothReplicas(t *testing.T) {
	t.Parallel()
	a, b := startTwoOverHTTPS(t, inTurn)
	sh, browser, wiki := newShell(t), a.browser(), strings.Replace(a.home, "apps", "wiki.apps", 1)
	login := sh.start("login", wiki+"/some/page")
	asking := a.through(browser).SignIn(login.address("port="), "many").Want(http.StatusOK, "wiki.apps.localhost")
	browser.Follow(b.through(browser).Submit(asking, "", "")).Want(http.StatusOK, "Your terminal is signed in")
	login.exits(0, "Signed in to "+wiki+" as many")
	token := sh.start("token", wiki).exits(0)
	for _, s := range []*stack{a, b} {
		s.through(s.browser()).Get(wiki+"/", bearer(token)).Passed("X-Forwarded-User: many")
		s.through(s.browser()).Get(a.home+"/", bearer(token)).Want(http.StatusUnauthorized)
	}
	sh.start("logout", wiki).exits(0, "has ended")
	sh.start("token", wiki).exits(1, "no token")
}

func TestAPastedCodeFitsALineHoweverManyGroups(t *testing.T) {
	t.Parallel()
	a, b := startTwoOverHTTPS(t, inTurn)
	// Two logins in a row begin their search at different replicas.
	for _, at := range []*stack{a, b} {
		sh := newShell(t)
		login := sh.start("login", "--no-browser", a.home)
		code := confirmOn(at, login.address("challenge="), "many")
		kit.Between(t, "the code's bytes", len(code), 20, 1000)
		at.through(a.browser()).Redeem(a.home, code, "another login's").Want(http.StatusBadRequest, "another login")
		login.paste(code).exits(0, "as many")
		token := sh.start("token", a.home).exits(0)
		for _, s := range []*stack{a, b} {
			seen := s.through(s.browser()).Get(a.home+"/last", bearer(token)).Seen()
			kit.Equal(t, "groups", strings.Count(seen.Header.Get("X-Forwarded-Groups"), ",")+1, manyGroups)
		}
	}
}

func TestATerminalThatReachesOnlyAnotherReplicaLogsIn(t *testing.T) {
	t.Parallel()
	a, _ := startTwoOverHTTPS(t, func(_, b *stack) []string { return []string{b.address} })
	login := newShell(t).start("login", "--no-browser", a.home)
	code := confirmOn(a, login.address("challenge="), "viewer")
	kit.Between(t, "the code's bytes", len(code), 20, 1000)
	login.paste(code).exits(0, "as viewer")

	login = newShell(t).start("login", "--no-browser", a.home)
	login.paste(confirmOn(a, login.address("challenge="), "many"))
	login.paste(confirmOn(a, login.address("long=1"), "many")).exits(0, "as many")
}

func TestAWrongPasteIsAskedForAgain(t *testing.T) {
	t.Parallel()
	a, _ := startTwoOverHTTPS(t, inTurn)
	login := newShell(t).start("login", "--no-browser", a.home)
	code := confirmOn(a, login.address("challenge="), "viewer")
	login.paste("git status").paste(code[:len(code)/2]).paste(code).exits(0, "incomplete", "as viewer")
	newShell(t).start("login", "--no-browser", a.home).paste(code).exits(1, "from another login")
}

func TestDecliningEndsALoginWithNoToken(t *testing.T) {
	t.Parallel()
	a, _ := startTwoOverHTTPS(t, inTurn)
	login, browser := newShell(t).start("login", a.home), a.through(a.browser())
	decline := link(t, browser.SignIn(login.address("port="), "viewer"), "Decline")
	guess := "http://" + kit.Must(url.Parse(decline)).Host + "/?error=access_denied&state=guess"
	browser.Visit(guess).Want(http.StatusNotFound)
	browser.Visit(decline).Want(http.StatusOK, "was not let in")
	login.exits(1, "declined")

	browser.Visit(link(t, browser.Visit(kit.TerminalPage(a.home, "v")), "Decline")).Want(http.StatusOK, "Ctrl-C")
	kit.Omits(t, a.log.String(), "token_minted")
}

func TestATokenThatNoLongerWorksIsNotPrinted(t *testing.T) {
	t.Parallel()
	a, _ := startTwoOverHTTPS(t, func(a, _ *stack) []string { return []string{a.address} })
	sh, browser := newShell(t), a.browser()
	login := sh.start("login", a.home)
	browser.Follow(browser.Submit(browser.SignIn(login.address("port="), "viewer"), "", "")).Want(http.StatusOK)
	login.exits(0)
	askAsGit := func() *command {
		return sh.start("credential", "get").paste("protocol=https\nhost=" + strings.TrimPrefix(a.home, "https://"))
	}
	askAsGit().exits(0, "password=gwt_")

	signOut(browser, a.home).Want(http.StatusOK, "You are signed out")
	kit.Omits(t, sh.start("token", a.home).exits(1, "no longer works; run: gateway login "+a.home), "gwt_")
	kit.Omits(t, askAsGit().exits(1, "no longer works"), "gwt_")

	a.shutDown()
	sh.start("token", a.home).exits(0, "gwt_") // a site that is down cannot say
}
