package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestABodyIsInvitedOnlyIfTheAppWantsIt(t *testing.T) {
	t.Parallel()
	address := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/refuse") {
			w.WriteHeader(http.StatusConflict)
			return
		}
		kit.Echo("app")(w, r)
	}))
	s := start(t, appAt("one", address, "prefix: /1", "auth: none")+
		appAt("two", address, "prefix: /2", "auth: none", "backend-protocol: h2c"))
	// announce sends a request's head, and its body if that is invited. It returns each status.
	announce := func(to, path string, headers ...string) (statuses []int) {
		conn := kit.Dial(t, to)
		kit.Must(fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: apps.example.test\r\nContent-Length: 4\r\n%s\r\n\r\n",
			path, strings.Join(headers, "\r\n")))
		from := bufio.NewReader(conn)
		for {
			reply := kit.Must(http.ReadResponse(from, nil)) //nolint:bodyclose // with its connection
			statuses = append(statuses, reply.StatusCode)
			if reply.StatusCode == http.StatusOK && to == s.address {
				kit.Contains(t, string(kit.Must(io.ReadAll(reply.Body))), `"BodyBytes":4`)
			}
			if reply.StatusCode != http.StatusContinue {
				return statuses
			}
			kit.Must(io.WriteString(conn, "body"))
		}
	}
	for path, want := range map[string]string{
		"/1":         "[100 200]",
		"/2":         "[100 200]",
		"/1/refuse":  "[409]",
		"/2/refuse":  "[409]",
		"/protected": "[401]",
	} {
		kit.Equal(t, path, fmt.Sprint(announce(s.address, path, "Expect: 100-continue")), want)
	}
	statuses := announce(strings.TrimPrefix(s.checks, "http://"), "/envoy/1", "Accept: */*")
	kit.Equal(t, "a check whose body never comes", fmt.Sprint(statuses), "[200]")
}
