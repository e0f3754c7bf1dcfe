package auth

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/pages"
)

// A browser that is sent to sign in again after maxRounds sign-ins for one URL,
// each within roundWindow of the last, is going round in circles.
const (
	maxRounds   = 3
	roundWindow = 30 * time.Second
)

// roundsTag tells a loop from tabs that sign in together.
func roundsTag(l *login) string { return fmt.Sprintf("%x.", crc32.ChecksumIEEE([]byte(l.Return))) }

func (g *Gate) rounds(r *Request, s scope, l *login) int {
	value, _ := r.cookie(g.roundsCookie(s))
	rounds, _ := strconv.Atoi(strings.TrimPrefix(value, roundsTag(l))) // anything else is none
	return rounds
}

// finishLogin sends a browser that now has its cookie to where it was going.
func (g *Gate) finishLogin(w http.ResponseWriter, r *Request, s scope, l *login) {
	rounds := g.rounds(r, s, l) + 1
	if rounds > maxRounds+1 { // a front proxy leaves the cookies out of its checks, so only we can count
		g.stopLoop(w, r, s, l)
		return
	}
	g.setCookie(w, s, g.roundsCookie(s), roundsTag(l)+strconv.Itoa(rounds), roundWindow)
	g.redirect(w, r, l.Return)
}

func (g *Gate) stopLoop(w http.ResponseWriter, r *Request, s scope, l *login) {
	g.clearCookie(w, s, g.roundsCookie(s))
	g.fail(w, r, "loop", errors.New("the session cookie was set but does not come back"), pages.Page{
		Status: http.StatusBadRequest, Title: "Sign-in keeps starting over",
		Text:    "You signed in, but the session cookie did not come back from your browser.",
		Advice:  "Check that the browser keeps cookies for this site, and that no proxy on the way removes them. " + askOperator,
		Actions: []pages.Action{{Label: "Try again", URL: l.Return}}})
}
