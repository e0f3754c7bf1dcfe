package signin

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
)

// A browser is in a redirect loop if it signs in again and again for one URL, with
// each round beginning within roundWindow after the last one finished. Tabs that sign
// in together do not count, since they all began before the first of them finished.
const (
	maxRounds   = 3
	roundWindow = 30 * time.Second
	roundFormat = "%x.%d.%d"
)

// rounds is what the rounds cookie holds.
type rounds struct {
	url      uint32 // a checksum
	count    int
	finished int64 // Unix milliseconds
}

// roundsOf returns the sign-ins in a row that the browser has finished for a URL.
func (f *loginFlow) roundsOf(r *request.Request, s scope, returnURL string) rounds {
	none := rounds{url: crc32.ChecksumIEEE([]byte(returnURL))}
	var last rounds
	value, _ := r.Cookie(f.cookies.roundsCookie(s))
	_, err := fmt.Sscanf(value, roundFormat, &last.url, &last.count, &last.finished)
	if err != nil || last.url != none.url {
		return none
	}
	return last
}

// beginUnlessLooping calls beginLogin, unless the session cookie keeps failing to
// come back. The cause says why the request has no session.
func (f *loginFlow) beginUnlessLooping(
	ctx context.Context, w http.ResponseWriter, r *request.Request, l login, cause error,
) {
	s := f.hosts.scopeOf(r.Hostname)
	switch {
	case isRenewalDue(cause):
		f.beginRenewal(ctx, w, r, l)
	case errors.Is(cause, errNoCookie) && f.roundsOf(r, s, l.Return).count >= maxRounds:
		f.stopLoop(w, r, s, l.Return)
	default:
		f.beginLogin(ctx, w, r, l)
	}
}

// finishLogin sends a browser that has just got its cookie to where it was going.
func (f *loginFlow) finishLogin(w http.ResponseWriter, r *request.Request, s scope, l *login, ticket *session.Ticket) {
	f.cookies.clearLoginCookie(w, s, l)
	if l.Renewal { // the session cookie does come back
		f.continueToPage(w, r, l, ticket)
		return
	}
	last := f.roundsOf(r, s, l.Return)
	if l.Begun >= last.finished {
		last.count++
	}
	// A front proxy may leave the cookies out of its checks, and then only this step sees the count.
	if last.count > maxRounds+1 && l.StepUp != nil {
		f.cookies.clearCookie(w, s, f.cookies.roundsCookie(s))
		f.refuseStepUp(w, r, l, errors.New("each sign-in was too old by the time that it reached the page"))
		return
	}
	if last.count > maxRounds+1 {
		f.stopLoop(w, r, s, l.Return)
		return
	}
	value := fmt.Sprintf(roundFormat, last.url, last.count, time.Now().UnixMilli())
	f.cookies.setCookie(w, s, f.cookies.roundsCookie(s), value, roundWindow)
	f.continueToPage(w, r, l, ticket)
}

func (f *loginFlow) stopLoop(w http.ResponseWriter, r *request.Request, s scope, returnURL string) {
	f.cookies.clearCookie(w, s, f.cookies.roundsCookie(s))
	f.fail(w, r, "loop", errors.New("the session cookie was set but does not come back"), pages.Page{
		Status: http.StatusBadRequest,
		Title:  "Sign-in keeps starting over",
		Text:   "You signed in, but the session cookie did not come back from your browser.",
		Advice: "Check that the browser keeps cookies for this site, and that no proxy on the way removes them. " +
			askOperator,
		Actions: tryAgain(returnURL),
	})
}
