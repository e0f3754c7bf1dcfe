//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A tab is a page of headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// allowThirdPartyCookies are preferences. A new profile of Debian's Chromium blocks those cookies.
const allowThirdPartyCookies = `{"profile": {"cookie_controls_mode": 0, "block_third_party_cookies": false}}`

// newChromium starts one with the usual options, and then those that are given.
func newChromium(t *testing.T, options ...chromedp.ExecAllocatorOption) tab {
	profile := kit.Must(os.MkdirTemp("", "gateway-chromium-"))
	t.Cleanup(func() { _ = os.RemoveAll(profile) }) // unlike t.TempDir, no failure if a child process still writes there
	kit.Check(os.Mkdir(profile+"/Default", 0o700))
	kit.WriteFile(profile+"/Default", "Preferences", allowThirdPartyCookies)
	usual := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(kit.Patience),
		chromedp.UserDataDir(profile), chromedp.IgnoreCertErrors,
		chromedp.Flag("host-resolver-rules", "MAP *.example.com 127.0.0.1, MAP *.test 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(usual, options...)...)
	t.Cleanup(stop)
	return tab{t, ctx}.another()
}

// another opens a tab with the same cookies.
func (b tab) another() tab {
	ctx, stop := chromedp.NewContext(b.ctx)
	b.t.Cleanup(stop)
	kit.Check(chromedp.Do(ctx, chromedp.EmulateViewport(1100, 640)))
	b.t.Cleanup(func() {
		if b.t.Failed() {
			tab{b.t, ctx}.photograph("failure")
		}
	})
	return tab{b.t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) tab {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*kit.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
	return b
}

func (b tab) open(address string) tab   { b.t.Helper(); return b.do(chromedp.Navigate(address)) }
func (b tab) click(selector string) tab { b.t.Helper(); return b.do(chromedp.Click(selector)) }

// awaitValue waits until the text of a JavaScript expression holds every part.
func (b tab) awaitValue(expression string, parts ...string) tab {
	b.t.Helper()
	kit.Eventually(b.t, func() error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		return cmp.Or(err, kit.Lacks(text, parts...))
	})
	return b
}

func (b tab) shows(parts ...string) tab {
	b.t.Helper()
	return b.awaitValue("document.body.innerText", parts...)
}

// front shows the tab, which Chromium needs before it takes keys and clicks.
func (b tab) front() tab {
	kit.Must(chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{}))
	return b
}

// watchCallbacks gives the first URL of the gateway's callback that the tab loads.
func (b tab) watchCallbacks() <-chan string {
	first := make(chan string, 1)
	requests := chromedp.Events(b.ctx, network.RequestWillBeSent)
	go func() {
		defer close(first)
		for sent, err := range requests {
			if err != nil {
				return
			}
			if strings.HasPrefix(sent.Request.URL, home+"/_oauth?") {
				first <- sent.Request.URL
				return
			}
		}
	}()
	return first
}

func (b tab) prefer(scheme string) tab {
	kit.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
	return b
}

// photograph leaves a screenshot in test/e2e/artifacts, for people to look at.
func (b tab) photograph(name string) tab {
	folder := rig.Path("test/e2e/artifacts")
	kit.Check(os.MkdirAll(folder, 0o750))
	kit.WriteFile(folder, name+".png", string(kit.Must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))))
	return b
}
