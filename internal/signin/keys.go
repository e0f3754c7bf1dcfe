package signin

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/request"
)

// A browser is known by a random key in a small cookie. Sign-ins under way carry
// the key's ID, so that only this browser can finish them, and sessions carry it,
// so that one sign-out ends them all. The key alone admits no one.

// keyCookie returns the stem of the key cookies' names. Tabs that open together
// each get a key. A name ends in the key's first letter, so that they seldom
// overwrite each other, and a browser holds at most 32.
func (j *cookieJar) keyCookie(s scope) string { return j.loginCookie(s) + "key-" }

// shortDigest stands for a secret in URLs, cookies and the names of records.
func shortDigest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:10])
}

// keysOf yields the name and value of each key cookie, the oldest first, as browsers send them.
func (j *cookieJar) keysOf(r *request.Request, s scope) iter.Seq2[string, string] {
	stem := j.keyCookie(s)
	return func(yield func(string, string) bool) {
		for name, value := range r.Cookies() {
			if len(value) == randomTextLength && name == stem+value[:1] && !yield(name, value) {
				return
			}
		}
	}
}

// randomTextLength is the length of what rand.Text returns.
var randomTextLength = len(rand.Text())

// browserID returns the ID of the oldest key, on which racing requests agree, or "".
func (j *cookieJar) browserID(r *request.Request, s scope) string {
	for _, key := range j.keysOf(r, s) {
		return shortDigest(key)
	}
	return ""
}

// holdsKey reports whether the browser has the key with this ID.
func (j *cookieJar) holdsKey(r *request.Request, s scope, id string) bool {
	for _, key := range j.keysOf(r, s) {
		if shortDigest(key) == id {
			return true
		}
	}
	return false
}

// keepKey makes the oldest key outlast a session begun now, and returns its ID.
// A browser with no key gets one.
func (j *cookieJar) keepKey(w http.ResponseWriter, r *request.Request, s scope) string {
	for name, key := range j.keysOf(r, s) {
		j.setCookie(w, s, name, key, j.lifetime+loginLifetime)
		return shortDigest(key)
	}
	return j.newKey(w, s)
}

// newKey sets a key that lasts for one sign-in, unless keepKey extends it.
func (j *cookieJar) newKey(w http.ResponseWriter, s scope) string {
	key := rand.Text()
	j.setCookie(w, s, j.keyCookie(s)+key[:1], key, loginLifetime)
	return shortDigest(key)
}

// replaceKeys voids the sign-ins that are under way. It sets a new key, so that their
// callbacks start again and do not conclude that the browser blocks cookies.
func (j *cookieJar) replaceKeys(w http.ResponseWriter, r *request.Request, s scope) {
	for name := range j.keysOf(r, s) {
		j.clearCookie(w, s, name)
	}
	j.newKey(w, s)
}

// A provider that is sent a code twice may revoke the tokens that it gave for it.
// So a cookie lists the latest codes, and Back or a reload does not send one again.
const (
	maxSpentCodes   = 32
	spentCodeLength = 8
)

func (j *cookieJar) spentCookie(s scope) string { return j.loginCookie(s) + "spent" }

func (j *cookieJar) isSpent(r *request.Request, s scope, code string) bool {
	spent, _ := r.Cookie(j.spentCookie(s))
	return strings.Contains(spent, shortDigest(code)[:spentCodeLength])
}

func (j *cookieJar) markSpent(w http.ResponseWriter, r *request.Request, s scope, code string) {
	spent, _ := r.Cookie(j.spentCookie(s))
	spent = shortDigest(code)[:spentCodeLength] + spent
	j.setCookie(w, s, j.spentCookie(s), spent[:min(len(spent), maxSpentCodes*spentCodeLength)], loginLifetime)
}
