package request

import (
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// OnlyReads reports whether a request can change nothing in an app that keeps to HTTP. An upgrade
// can, and so can a GET that a framework takes for the method which a header or a parameter names.
func (r *Request) OnlyReads() bool {
	if r.ActsWithCookie() {
		return false
	}
	for name := range r.Header {
		if overridesMethod(name) {
			return false
		}
	}
	for pair := range strings.FieldsFuncSeq(r.Query, func(c rune) bool { return c == '?' || c == '&' || c == ';' }) {
		escaped, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		// PHP reads a dot or a space in a name as an underscore.
		isMarked := lettersOf(name) == "method" && !strings.EqualFold(name, "method")
		if err != nil || isMarked || overridesMethod(name) {
			return false
		}
	}
	return true
}

func overridesMethod(name string) bool {
	letters := lettersOf(name)
	return strings.HasSuffix(letters, "methodoverride") || strings.HasSuffix(letters, "httpmethod")
}

func lettersOf(name string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsLetter(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}

// ShowsActivity reports whether a request with the cookie is a sign that its person is there: they
// open a page, or send something. A script that reads is polling, and so is a page that reloads itself.
func (r *Request) ShowsActivity() bool {
	if !r.IsRead() {
		return r.Method != http.MethodOptions
	}
	agent := r.Get("User-Agent")
	wouldSay := strings.Contains(agent, "Chrome/") || strings.Contains(agent, "Firefox/") // Safari never does
	isUnprompted := wouldSay && r.Get("Sec-Fetch-Site") != "" && r.Get("Sec-Fetch-User") == ""
	return r.OpensPage() && !isUnprompted
}
