//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const (
	connections = "64"
	rounds      = 11
	roundLength = 2 * time.Second
	appCookies  = "theme=dark; _ga=GA1.2.1234567890.1700000000; "
)

var browserHeaders = []string{
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"Accept-Encoding: gzip, deflate, br, zstd", "Accept-Language: en-GB,en;q=0.9", "Referer: https://" + host + "/",
	"Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Site: same-origin",
}

// A target is something to put under load.
type target struct {
	name        string
	url         string
	status      int      // of every reply
	headers     []string // beside a browser's
	cookies     []string // sent in turn
	perSecond   int      // zero for as many as it takes
	h2loadFlags []string
	processes   []*rig.Process
}

// A result is what one round measured, or the medians of several.
type result struct {
	perSecond, cpuMicros, p99Millis float64
	relativeCPU                     float64 // to the first target's in the same round
}

// compare loads each target in turn, round after round, so that a slow spell of
// the machine falls on all of them.
func compare(b *testing.B, targets []target) []result { return compareIn(b, rounds, targets) }

func compareIn(b *testing.B, rounds int, targets []target) []result {
	measured := make([][]result, len(targets))
	for _, t := range targets {
		t.load(b) // fills pools and caches
	}
	for range rounds {
		var first result
		for i, t := range targets {
			r := t.load(b)
			first = cmp.Or(first, r)
			r.relativeCPU = r.cpuMicros / first.cpuMicros
			measured[i] = append(measured[i], r)
		}
	}
	medians := make([]result, len(targets))
	for i, results := range measured {
		median := func(of func(result) float64) float64 {
			var values []float64
			for _, r := range results {
				values = append(values, of(r))
			}
			return percentile(values, 50)
		}
		medians[i] = result{
			median(func(r result) float64 { return r.perSecond }),
			median(func(r result) float64 { return r.cpuMicros }),
			median(func(r result) float64 { return r.p99Millis }),
			median(func(r result) float64 { return r.relativeCPU }),
		}
	}
	return medians
}

// printComparison prints a table in which the first target is the yardstick.
func printComparison(b *testing.B, targets []target) { printResults(b, targets, compare(b, targets)) }

func printResults(b *testing.B, targets []target, results []result) {
	report("\n%s\n| Program | Requests/s | CPU µs per request | Relative CPU | p99 ms | Peak MB |\n"+
		"|---|--:|--:|--:|--:|--:|", b.Name())
	for i, r := range results {
		report("| %s | %.0f | %.1f | %.2f | %.1f | %.0f |", targets[i].name, r.perSecond, r.cpuMicros, r.relativeCPU,
			r.p99Millis, peakMB(targets[i].processes...))
	}
}

func (t target) load(b *testing.B) result {
	generate, before := t.wrk, cpuTime(t.processes...)
	if strings.HasPrefix(t.url, "https:") {
		generate = t.h2load
	} else if t.perSecond > 0 {
		generate = t.paced
	}
	replies, wrong, p99 := generate(b)
	if wrong > 0 || replies == 0 {
		b.Fatalf("%s: %d of %d requests failed, or did not get status %d", t.name, wrong, replies, t.status)
	}
	return result{perSecond: float64(replies) / roundLength.Seconds(), p99Millis: milliseconds(p99),
		cpuMicros: float64((cpuTime(t.processes...) - before).Microseconds()) / float64(replies)}
}

func headerFlags(headers ...[]string) (flags []string) {
	for _, line := range slices.Concat(headers...) {
		flags = append(flags, "-H", line)
	}
	return flags
}

// wrkScript checks each status, since wrk itself would take a redirect to sign in for a success.
const wrkScript = `
local requests, turn, threads = {}, 0, {}
wrong = 0
function setup(thread) table.insert(threads, thread) end
function init(args)
  expected = tonumber(args[1])
  for cookie in io.lines(args[2]) do
    wrk.headers["Cookie"] = cookie
    table.insert(requests, wrk.format())
  end
end
function request() turn = turn % #requests + 1 return requests[turn] end
function response(status) if status ~= expected then wrong = wrong + 1 end end
function done(summary, latency)
  local e = summary.errors
  print("result", summary.requests, threads[1]:get("wrong") + e.connect + e.read + e.write + e.timeout,
    latency:percentile(99))
end`

func (t target) wrk(b *testing.B) (replies, wrong int, p99 time.Duration) {
	folder := b.TempDir()
	cookies := appCookies + strings.Join(t.cookies, "\n"+appCookies)
	output := rig.Run(b, onLoadCore(slices.Concat(
		[]string{"wrk", "-t", "1", "-c", connections, "-d", roundLength.String(), "--timeout", "10s",
			"-s", kit.WriteFile(folder, "load.lua", wrkScript)},
		headerFlags(browserHeaders, t.headers),
		[]string{t.url, fmt.Sprint(t.status), kit.WriteFile(folder, "cookies", cookies)})...)...)
	_, line, _ := strings.Cut(output, "\nresult")
	kit.Must(fmt.Sscan(line, &replies, &wrong, &p99))
	return replies, wrong, p99 * time.Microsecond
}

func (t target) h2load(b *testing.B) (replies, wrong int, p99 time.Duration) {
	log := filepath.Join(b.TempDir(), "replies")
	output := rig.Run(b, onLoadCore(slices.Concat(
		[]string{"h2load", "--log-file", log}, t.h2loadFlags,
		headerFlags(browserHeaders, t.headers, []string{"Cookie: " + appCookies + t.cookies[0]}), []string{t.url})...)...)
	protocol := "h2"
	if slices.Contains(t.h2loadFlags, "--h1") {
		protocol = "http/1.1"
	}
	kit.Contains(b, output, "Application protocol: "+protocol, " 0 failed, 0 errored, 0 timeout")
	var times []time.Duration
	for line := range strings.Lines(kit.ReadFile(log)) {
		var began, status int
		var took time.Duration
		kit.Must(fmt.Sscan(line, &began, &status, &took))
		times = append(times, took*time.Microsecond)
		if status != t.status {
			wrong++
		}
	}
	return len(times), wrong, percentile(times, 99)
}

// paced spreads its requests evenly, which wrk and h2load cannot. Bursts would flatter a program that batches.
func (t target) paced(b *testing.B) (replies, wrong int, p99 time.Duration) {
	browser := kit.NewBrowser(b)
	browser.Client.Jar = nil
	defer browser.Client.CloseIdleConnections()
	headers := slices.Concat(browserHeaders, t.headers, []string{"Cookie: " + appCookies + t.cookies[0]})
	times := make([]time.Duration, t.perSecond*int(roundLength/time.Second))
	var failed atomic.Int64
	var sending sync.WaitGroup
	start := time.Now()
	for i := range times {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(t.perSecond))))
		sending.Go(func() {
			began := time.Now()
			if browser.Get(t.url, headers...).Status != t.status {
				failed.Add(1)
			}
			times[i] = time.Since(began)
		})
	}
	sending.Wait()
	return len(times), int(failed.Load()), percentile(times, 99)
}
