package dropin

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/test/kit"
)

func environment(lines ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, line := range lines {
			if value, found := strings.CutPrefix(line, name+"="); found {
				return value, true
			}
		}
		return "", false
	}
}

func load(args ...string) (*Config, error) {
	return Load(args, environment("SECRET=s", "PROVIDERS_GOOGLE_CLIENT_ID=id", "PROVIDERS_GOOGLE_CLIENT_SECRET=s"))
}

const cleanINI = "secret = a;b#c=d\ndomain = a.test\ndomain = b.test\nrule.Pub.rule = Path(`/a b`)\n"

func TestINIFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want := options{"secret": {"a;b#c=d"}, "domain": {"a.test", "b.test"}, "rule.Pub.rule": {"Path(`/a b`)"}}
	for name, text := range map[string]string{
		"clean":        cleanINI,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(cleanINI, "\n", "\r\n"),
		"no spaces":    strings.ReplaceAll(cleanINI, " = ", "="),
		"quotes":       strings.NewReplacer(" = ", ` = "`, "\n", "\" \n").Replace(cleanINI),
		"key value":    strings.ReplaceAll(cleanINI, " = ", " "),
		"comments":     "[Application Options]\n# a\n  ; b\n\n" + strings.TrimSpace(cleanINI),
	} {
		got, err := readOptions([]string{"--config", kit.WriteFile(t.TempDir(), "a.ini", text)}, environment())
		if delete(got, "config"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestTheLastFlagOrFileWinsAndThenTheEnvironment(t *testing.T) {
	file := kit.WriteFile(t.TempDir(), "a.ini", "port = 1\nlifetime = 1\n")
	o := kit.Must(readOptions([]string{"--port=2", "--config=" + file, "--lifetime", "2"},
		environment("PORT=3", "URL_PATH=/env", "INSECURE_COOKIE=", "DOMAIN=a.test, b.test")))
	kit.Equal(t, "values", o.text("port")+o.text("lifetime")+o.text("url-path"), "12/env")
	kit.Equal(t, "an empty boolean", kit.Must(o.boolean("insecure-cookie")), true)
	kit.Equal(t, "a list", strings.Join(o.list("domain"), " "), "a.test b.test")
}

func TestABadOptionStopsTheStartWithTheFix(t *testing.T) {
	for args, fix := range map[string]string{
		"--whitelst=a":                                   "not an option",
		"--secret=":                                      "keygen",
		"--lifetime=12h":                                 "seconds",
		"--default-provider=oidc":                        "PROVIDERS_OIDC_ISSUER_URL",
		"--rule.a.rule=Path('/a')":                       "backticks",
		"--rule.a.rule=Paht(`/a`)":                       "not a matcher",
		"--rule.a.action=allow":                          "rule.a.rule",
		"--default-action=deny":                          "auth, allow",
		"--auth-host=auth.a.test":                        "set cookie-domain",
		"--auth-host=auth.a.test --cookie-domain=b.test": "such as a.test",
		"--port": "needs a value",
	} {
		if _, err := load(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s gives %v, want %q", args, err, fix)
		}
	}
}

func requestFor(line string) *request.Request {
	method, address, _ := strings.Cut(line, " ")
	r := &request.Request{Method: method, Header: http.Header{"X-Key": {"abc"}}}
	r.Scheme, r.Host, r.Target = urlpath.SplitURL("https://" + address)
	kit.Check(r.Parse())
	return r
}

func TestRulesOpenWhatTheyNameAndNoMore(t *testing.T) {
	for rule, lines := range map[string]struct{ open, closed []string }{
		"Host(`a.test`, `b.test`)": {[]string{"GET A.test:8080/", "GET b.test/"},
			[]string{"GET aXtest/", "GET a.test.c/"}},
		"HostRegexp(`{sub:[a-z]{2}}.test`)": {[]string{"GET ab.test/"}, []string{"GET abc.test/"}},
		"Path(`/u/{id}`)": {[]string{"GET a.test/u/1?x"},
			[]string{"GET a.test/u/1/2", "GET a.test/u/1%2F2", "GET a.test/u/.."}},
		"PathPrefix(`/pub`) && !Method(`post`)": {[]string{"GET a.test/pub/x", "GET a.test/public"},
			[]string{"POST a.test/pub", "GET a.test/pub/../x", "GET a.test/pub/..%2Fx"}},
		"Query(`k=1`) || Headers(`x-key`, `ab`)": {[]string{"GET a.test/?k=1"},
			[]string{"GET a.test/", "GET a.test/?k=1&k=2", "GET a.test/?k=11"}},
		"(HeadersRegexp(`X-Key`, `^a`)) && Path(`/`)": {[]string{"GET a.test/"}, []string{"GET a.test/x"}},
	} {
		c := kit.Must(load("--rule.a.action=allow", "--rule.a.rule="+rule))
		for _, line := range slices.Concat(lines.open, lines.closed) {
			kit.Equal(t, rule+" opens "+line, c.Match(requestFor(line)).Public, slices.Contains(lines.open, line))
		}
	}
	c := kit.Must(load("--rule.a.action=allow", "--rule.a.rule=PathPrefix(`/long/public`)",
		"--rule.b.rule=Host(`a.test`)"))
	open := c.Match(requestFor("GET a.test/long/public")).Public
	kit.Equal(t, "open where a rule that needs sign-in overlaps", open, false)
}

func TestListsAdmitAsTheOtherProgramsDo(t *testing.T) {
	for args, want := range map[string]string{
		"":                                     "u@a.test v@b.test w@c.test",
		"--whitelist=u@a.test":                 "u@a.test",
		"--domain=b.test,c.test":               "v@b.test w@c.test",
		"--whitelist=":                         "",
		"--whitelist=u@a.test --domain=b.test": "u@a.test",
		"--whitelist=u@a.test --domain=b.test --match-whitelist-or-domain":     "u@a.test v@b.test",
		"--whitelist=u@a.test --rule.r.rule=Path(`/`)":                         "u@a.test",
		"--whitelist=u@a.test --rule.r.rule=Path(`/`) --rule.r.domains=c.test": "w@c.test",
	} {
		rules := kit.Must(load(strings.Fields(args)...)).Match(requestFor("GET a.test/")).Route.Policy.Allow
		admitted := slices.DeleteFunc([]string{"u@a.test", "v@b.test", "w@c.test"},
			func(user string) bool { return !rules.Admits("", user, user, nil) })
		kit.Equal(t, args, strings.Join(admitted, " "), want)
	}
}

func oldCookie(user string, expires time.Time) string {
	return strings.TrimPrefix(kit.OldCookie("s", "a.test", user, expires), "Cookie: _forward_auth=")
}

func TestAnOldCookieStandsForItsOwnUserAlone(t *testing.T) {
	old, soon := oldCookies{[]byte("s"), time.Hour}, time.Now().Add(time.Minute)
	parts := strings.Split(oldCookie("bob1", soon), "|")
	kit.Equal(t, "user", old.open(strings.Join(parts, "|"), "a.test").User, "bob1")
	for name, value := range map[string]string{
		"a digit moved to the expiry":   parts[0] + "|1" + parts[1] + "|bob",
		"a digit moved from the expiry": parts[0] + "|" + parts[1][1:] + "|bob1" + parts[1][:1],
		"another user":                  parts[0] + "|" + parts[1] + "|bob2",
		"longer than the lifetime":      oldCookie("bob", time.Now().Add(2*time.Hour)),
	} {
		kit.Equal(t, name, old.open(value, "a.test"), nil)
	}
	kit.Equal(t, "another domain", old.open(strings.Join(parts, "|"), "b.test"), nil)
}

func FuzzOldCookie(f *testing.F) {
	genuine := oldCookie("bob1", time.Unix(1_700_000_000, 0))
	f.Add(genuine)
	f.Add(`"||"`)
	f.Fuzz(func(t *testing.T, value string) {
		ticket := (oldCookies{[]byte("s"), time.Hour}).open(value, "a.test")
		if ticket != nil && (ticket.User != "bob1" || ticket.Expires.Unix() != 1_700_000_000) {
			t.Errorf("%q opens as %+v", value, ticket)
		}
	})
}

func FuzzINI(f *testing.F) {
	for _, seed := range []string{cleanINI, "insecure-cookie\r[a]", `secret = "a`, "= b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o := options{}
		if err := o.readINI("a.ini", text, maxFileDepth); err != nil { // at that depth it opens no file
			kit.Contains(t, err.Error(), "a.ini, line ")
		}
		for key := range o {
			_, known := optionFor(key)
			kit.Equal(t, key+" is known", known, true)
		}
	})
}

func FuzzRule(f *testing.F) {
	for _, seed := range []string{
		"Host(`a.test`) || !Path(`/{a:[0-9]{2}}`)", "Query(`a=`)", "Path(`/{`)", "a.b(1)", "-Path(`/`)", "Headers(`a`)",
	} {
		f.Add(seed)
	}
	s := &subject{Request: requestFor("GET a.test/1?a=b"), path: "/1"}
	f.Fuzz(func(t *testing.T, rule string) {
		matches, err := parseMatcher(rule)
		if negated, bad := parseMatcher("!(" + rule + ")"); err == nil && bad == nil && matches(s) == negated(s) {
			t.Errorf("%q agrees with its negation", rule)
		}
	})
}
