package kit

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// TerminalPage returns where "gateway login" sends a browser, for a code that is to be pasted.
func TerminalPage(origin, verifier string) string {
	return origin + "/_oauth/terminal?challenge=" + oauth2.S256ChallengeFromVerifier(verifier)
}

// ConfirmTerminal presses Allow, as a browser that is signed in, and returns the code.
func (b *Browser) ConfirmTerminal(origin, verifier string) string {
	b.t.Helper()
	confirmed := b.Submit(b.Visit(TerminalPage(origin, verifier)), "", "").Want(http.StatusSeeOther)
	return Must(url.Parse(confirmed.Location())).Fragment
}

// Redeem sends a code and its verifier.
func (b *Browser) Redeem(origin, code, verifier string) Reply {
	form := url.Values{"code": {code}, "verifier": {verifier}}.Encode()
	return b.Do(http.MethodPost, origin+"/_oauth/terminal/token", strings.NewReader(form),
		"Content-Type: application/x-www-form-urlencoded")
}

// MintToken returns a command-line token for the browser's session.
func (b *Browser) MintToken(origin string) string {
	b.t.Helper()
	var grant struct{ Token string }
	verifier := oauth2.GenerateVerifier()
	reply := b.Redeem(origin, b.ConfirmTerminal(origin, verifier), verifier).Want(http.StatusOK)
	Check(json.Unmarshal([]byte(reply.Body), &grant))
	return grant.Token
}

// Basic returns the header line of Basic credentials.
func Basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Payload returns the JSON in a JWT, unverified, or "".
func Payload(token string) string {
	parts := append(strings.Split(token, "."), "")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	return string(payload)
}

// RandomGroups returns names that compress badly, to fill a cookie or a token.
func RandomGroups(n int) []string {
	groups := make([]string, n)
	for i := range groups {
		groups[i] = rand.Text()
	}
	return groups
}
