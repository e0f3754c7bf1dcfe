//go:build e2e

// Package e2e drives the built binary against real programs. Run it with "make e2e".
// The tests use well-known ports, so those of one process run in turn.
package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const home = "http://apps.example.com"

var binary = rig.Path("bin/e2e/gateway")

func TestMain(m *testing.M) { rig.Main(m) }

func newProvider(t *testing.T) *rig.Provider {
	return rig.NewProvider(t, rig.ProviderOptions{Homes: []string{home}})
}

// serve starts a gateway for home on port 80. Later flags override those.
func serve(t *testing.T, p *rig.Provider, flags ...string) *rig.Gateway {
	t.Helper()
	words := []string{binary, "serve", "--url", home, "--listen", "127.0.0.1:80"}
	if p != nil {
		words = append(words, p.Flags()...)
	}
	if !slices.Contains(flags, "--cookie-secret-file") {
		words = append(words, "--cookie-secret", rig.CookieSecret)
	}
	return rig.Serve(t, append(words, flags...)...)
}

// echo starts an Echo backend on a pod's address.
func echo(t *testing.T, name string) (ip string) {
	ip = rig.PodIP()
	kit.Serve(t, kit.Listen(t, ip+":8080"), kit.Echo(name))
	return ip
}

// app returns the manifests of a Service with hand-managed endpoints and an Echo backend.
func app(t *testing.T, object string, annotations ...string) string {
	_, name := kit.Split(object)
	return kit.Service(object, annotations...) + kit.Endpoints(object, echo(t, name)+":8080")
}

func signedIn(t *testing.T, user string) *kit.Browser {
	t.Helper()
	b := kit.NewBrowser(t)
	b.SignIn(home+"/_oauth/start?rd=/_oauth/userinfo", user).Want(http.StatusOK, user)
	return b
}

// events returns a line for each of the gateway's Events.
func events(c *rig.Cluster) string {
	var list struct {
		Items []struct {
			Reason, Message string
			Source          struct{ Component string }
			InvolvedObject  struct{ Kind, Namespace, Name string }
		}
	}
	kit.Check(json.Unmarshal([]byte(c.Get("/api/v1/events")), &list))
	var lines strings.Builder
	for _, e := range list.Items {
		if o := e.InvolvedObject; e.Source.Component == "gateway" {
			lines.WriteString(o.Kind + " " + o.Namespace + "/" + o.Name + " " + e.Reason + ": " + e.Message + "\n")
		}
	}
	return lines.String()
}

func awaitEvents(t *testing.T, c *rig.Cluster, parts ...string) {
	t.Helper()
	kit.Eventually(t, func() error { return kit.Lacks(events(c), parts...) })
}

func deployFile(name string) string { return kit.ReadFile(rig.Path("deploy/" + name)) }
