//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const payroll = "http://pay.apps.example.com/run?month=3"

func (c *company) testStepUp(t *testing.T) {
	c.publish(t, onThePod("pay", "subdomain: pay", "allow-groups: ops", "require-acr: mfa", "max-auth-age: 1h",
		"identity-headers: X-Assertion=assertion")+
		onThePod("recent", "prefix: /recent", "max-auth-age: 1h"))

	for name, ip := range frontIPs {
		t.Run("the page and another tab survive, "+name, func(t *testing.T) { c.stepUpInChromium(t, ip) })
		t.Run("a provider that ignores the request is asked once, "+name, func(t *testing.T) {
			r := c.start(t)
			b := chromiumAt(t, ip).open(home + "/").choose("oidc").signIn("admin").servedTo("admin")
			c.staff.IgnoresDemands.Store(true)
			defer c.staff.IgnoresDemands.Store(false)
			b.open(payroll).shows("403", "stronger or newer sign-in", "acr mfa", "no acr").photograph("step-up-refused")
			b.open(home+"/recent").shows("403", "within the last 1h", "no auth_time")
			kit.Equal(t, "times asked", r.a.Metric(`gateway_sign_ins_total{result="step_up_failed"`), 2)
			b.open(home + "/").servedTo("admin")

			c.staff.IgnoresDemands.Store(false)
			b.open(home + "/recent").servedTo("admin") // the provider need only say when
			b.open(payroll).shows("Second factor").signIn("admin").shows("403", `acr "pwd"`)
			b.click("nav a").giveSecondFactor("admin").servedTo("admin").awaitValue("location.href", payroll)
		})
	}

	t.Run("a command-line token follows its session, and refreshes keep the step-up", func(t *testing.T) {
		r := c.start(t, "--session-refresh", "500ms")
		b := employee(t, "admin")
		token := bearer(b.MintToken(home))
		c.publish(t, onThePod("vault", "prefix: /vault", "require-acr: mfa"))
		awaitEverywhere(t, home+"/vault", token, http.StatusUnauthorized)
		for _, at := range everywhere(kit.NewBrowser(t)) {
			kit.Contains(t, at.Get(home+"/vault", token).Header.Get("WWW-Authenticate"),
				`error="insufficient_user_authentication"`, `acr_values="mfa"`)
		}

		b.Follow(b.Do(http.MethodPost, b.Visit(home+"/vault").URL, strings.NewReader("login=admin&code="+rig.SecondFactor))).
			Passed("X-Forwarded-User: admin")
		awaitEverywhere(t, home+"/vault", token, http.StatusOK)
		before := r.refreshes("ok")
		keepUsing(t, b, func() bool { return r.refreshes("ok") >= before+2 })
		wantEverywhere(t, home+"/vault", b.Cookies(home), http.StatusOK)
	})
}

func (c *company) stepUpInChromium(t *testing.T, ip string) {
	r := c.start(t)
	other := chromiumAt(t, ip).open(home + "/live/page").choose("oidc").signIn("admin").shows("socket open")
	before := c.sessionIDs()
	began := time.Now().Unix()

	b := other.another().open(payroll).giveSecondFactor("admin").servedTo("admin").awaitValue("location.href", payroll)
	page := kit.Must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("pre").innerText`)))
	var seen kit.Seen
	kit.Check(json.Unmarshal([]byte(page), &seen))
	var assertion struct {
		ACR, Provider string
		AuthTime      int64 `json:"auth_time"`
	}
	kit.Check(json.Unmarshal([]byte(kit.Payload(seen.Header.Get("X-Assertion"))), &assertion))
	kit.Equal(t, "the assertion", assertion.ACR+" at "+assertion.Provider, "mfa at oidc")
	kit.Between(t, "its auth_time", assertion.AuthTime, began, time.Now().Unix())

	const steppedUp = `gateway_sign_ins_total{result="stepped_up"`
	kit.Equal(t, "step-ups at each replica", fmt.Sprint(r.a.Metric(steppedUp), r.b.Metric(steppedUp)), "1 0")
	r.a.Log.Await(t, "audit=step_up", "acr=mfa", "provider=oidc")
	kit.Equal(t, "the sessions", fmt.Sprint(c.sessionIDs()), fmt.Sprint(before))
	other.front().run(`socket.onmessage = (e) => state.value = e.data; socket.send("still here")`).shows("still here")
	other.open(home + "/").servedTo("admin")
}

func (b tab) giveSecondFactor(user string) tab {
	b.t.Helper()
	return b.shows("Second factor").do(chromedp.SendKeys("input[name=code]", rig.SecondFactor)).signIn(user)
}

// sessionIDs has those of the command-line tokens too.
func (c *company) sessionIDs() []string {
	return slices.Sorted(maps.Keys(c.versions(onlySessions)))
}

// versions returns the resource version of each record, by its name.
func (c *company) versions(path string) map[string]string {
	versions := map[string]string{}
	for _, item := range kit.Must(rig.Read[metav1.PartialObjectMetadataList](c.cluster, path)).Items {
		versions[item.Name] = item.ResourceVersion
	}
	return versions
}
