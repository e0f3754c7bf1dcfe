package proxy

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/wire/budget"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// join relays both ways until both have ended, either fails, or ctx ends. It
// returns the bytes that went to the client.
func join(ctx context.Context, client, backend *upstream.End, account *budget.Account, d *watchdog) int64 {
	closeBoth := sync.OnceFunc(func() { _, _ = client.Close(), backend.Close() })
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	oneWay := func(to, from *upstream.End, toClient bool) int64 {
		r := relay{to: to, from: from, toClient: toClient, account: account, watchdog: d}
		if r.run() != nil || to.CloseWrite() != nil {
			closeBoth()
		}
		return r.total
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { oneWay(backend, client, false) })
	return oneWay(client, backend, true)
}

// switchProtocols passes on a backend's 101.
func (x *exchange) switchProtocols() {
	header := x.in.Writer.Header()
	header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{x.response.Header.Get("Upgrade")}
	x.out.TakeResponse(header, x.response)
	x.editResponse(header, x.response.Status)
	x.client.Imitate(x.response.Reason, x.response.Header)
	x.sendSwitch()
}

// sendSwitch sends a 101 with the header that has been set, and takes the client's connection.
func (x *exchange) sendSwitch() {
	if total := x.selected.Route.Action.Timeouts.TunnelTotal; total != nil {
		x.watchdog.setTotal(*total)
	}
	header := x.in.Writer.Header()
	x.status, x.latency = http.StatusSwitchingProtocols, time.Since(x.start)
	x.in.Writer.WriteHeader(x.status)
	x.switched, _ = x.client.Switch() // it fails only once the client is gone
	clear(header)                     // or the tunnel would hold on to it
}

func (x *exchange) carryTunnel() {
	x.written = join(x.ctx, x.switched, x.response.Body.(*upstream.End), x.in.Account, &x.watchdog)
}

const (
	// minSpliceBytes is where a copy begins to cost more than a splice's system calls.
	minSpliceBytes = 32 << 10
	// maxSpliceBytes keeps a slow reader from seeming idle.
	maxSpliceBytes = 256 << 10
)

// pipes bounds the splices under way, so that their descriptors fit in the budget's reserve.
var pipes = make(chan struct{}, 8)

// splice moves what has piled up between two plain sockets, and reports whether it did.
func (r *relay) splice() (spliced bool, err error) {
	from, isTunnel := r.from.(*upstream.End)
	if !isTunnel {
		return false, nil
	}
	select {
	case pipes <- struct{}{}:
		defer func() { <-pipes }()
	default:
		return false, nil
	}
	if r.toClient {
		r.account.Hold(budget.Unread)
		defer r.account.Release(budget.Unread)
	}
	to := r.to.(*upstream.End)
	for bytes := from.Spliceable(to); bytes >= minSpliceBytes; bytes = from.Spliceable(to) {
		n, err := from.Splice(to, min(bytes, maxSpliceBytes))
		r.total += n
		r.watchdog.touch()
		if err != nil {
			return true, writeError{err}
		}
		spliced = true
	}
	return spliced, nil
}
