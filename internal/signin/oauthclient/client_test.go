package oauthclient

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/gateway/gateway/test/kit"
)

var hosts = Hosts(func(host, _ string) bool { return host == "agent.test" })

func TestARedirectMustBeTheClientsOwnButForALoopbackPort(t *testing.T) {
	m := Metadata{Redirects: []string{"http://127.0.0.1/cb", "http://[::1]:1/cb", "https://agent.test/cb?a=1",
		"https://gone.test/cb"}}
	for asked, want := range map[string]bool{
		"http://127.0.0.1/cb": true, "http://127.0.0.1:5000/cb": true,
		"http://[::1]:2/cb": true, "https://agent.test/cb?a=1": true,
		"": false, "http://127.0.0.1/cb/": false, "http://localhost/cb": false, "https://agent.test:8443/cb?a=1": false,
		"https://agent.test/cb": false, "https://gone.test/cb": false, "http://127.0.0.1:1@evil.test/cb": false,
		"http://127.0.0.1/cb#a": false, `http://127.0.0.1\@evil.test/cb`: false, "http://127.0.0.1.evil.test/cb": false,
	} {
		kit.Equal(t, asked, hosts.Redirect(m, asked) != nil, want)
	}
}

func FuzzMetadata(f *testing.F) {
	const id = "https://agent.test/client.json"
	for _, redirect := range []string{"http://localhost:1/cb", "https://agent.test/cb", "https://agent.test@evil.test/",
		"x:y"} {
		f.Add(fmt.Sprintf(`{"client_id": %q, "client_name": "a\u202eb", "redirect_uris": [%q]}`, id, redirect), redirect)
	}
	// As a browser reads the start of a URL.
	safe := regexp.MustCompile(`^(http://(127\.0\.0\.1|\[::1\]|localhost)|https://agent\.test)(:\d*)?([/?]|$)`)
	f.Fuzz(func(t *testing.T, text, asked string) {
		m, err := hosts.ParseDocument(id, []byte(text))
		if err != nil {
			return
		}
		if strings.ContainsFunc(m.Name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("the name is %q", m.Name)
		}
		for _, address := range append(m.Redirects, asked) {
			if u := hosts.Redirect(m, address); u != nil && !safe.MatchString(u.String()) {
				t.Errorf("%q leads to %q", address, u)
			}
		}
	})
}
