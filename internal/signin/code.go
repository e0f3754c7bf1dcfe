package signin

import (
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// This file takes a token's code to the terminal, and redeems it. A code holds the token's ticket, so any replica
// can redeem it. With the cookie store, that ticket holds the person's groups, and may be too long to paste.
// The replica then keeps the code, and shows a short one in its place.

const (
	// maxPastedBytes leaves room in a terminal's line, which on macOS holds 1,024 bytes with its end.
	maxPastedBytes = 1000
	// maxLongCodeBytes bounds the codes that are kept. Only a member who is signed in can add one.
	maxLongCodeBytes = 8 << 20
)

// newLongCodes returns a map from short codes to those that they stand for.
func newLongCodes() *cache.Cache[string, string] {
	return cache.NewSized(maxLongCodeBytes, func(short, long string) int { return len(short) + len(long) })
}

// codeURL returns where the browser takes the code: to the terminal's port, or to the page that shows it.
func (f *terminalFlow) codeURL(r *request.Request, step *mintStep) string {
	code := f.sealStep(r, mintCode, *step)
	if step.Port != 0 {
		return step.loopbackURL(url.Values{"code": {code}})
	}
	shown := url.QueryEscape(code)
	if len(shown) > maxPastedBytes && !step.Long {
		shown = terminalapi.ShortCodePrefix + rand.Text()
		f.longCodes.Set(shown, code)
	}
	return f.hosts.at(originAsked(r), terminalapi.CodePath) + "#" + shown
}

// redeemCode gives the token to whoever chose the challenge.
func (f *terminalFlow) redeemCode(w http.ResponseWriter, r *request.Request, form url.Values) {
	code, isKept := f.longCodes.Get(form.Get("code"))
	if !isKept {
		code = form.Get("code")
	}
	step := f.openStep(r, mintCode, code)
	switch {
	case terminalapi.IsShortCode(code):
		f.Brand.Write(w, r, pages.Page{Status: http.StatusBadRequest, Title: "This replica does not have the code",
			Advice: "Add &long=1 to the address that gateway login prints, for a code that any replica takes."})
	case step == nil || !step.isFor(form.Get("verifier")):
		f.refuseMinting(w, r, http.StatusBadRequest, "The code is incomplete, too old, or from another login.", loginAgain)
	default:
		token := auth.TokenPrefix + sealText(f.Keys, hostOf(r).purpose(tokenKind), step.Ticket)
		pages.JSON(w, r, terminalapi.Grant{Token: token, User: step.User, Expires: step.Ticket.Expires})
	}
}
