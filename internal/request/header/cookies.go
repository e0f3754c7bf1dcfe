package header

import "strings"

// The names of the session cookie, over HTTPS and over HTTP. Our other cookies begin with them.
const (
	HostCookie  = "__Host-gateway"
	PlainCookie = "_gateway"
)

// IsOurCookie reports whether a name=value pair, or a Set-Cookie line, is for
// one of the gateway's cookies. Apps may neither see nor set those.
func IsOurCookie(pair string) bool {
	// A browser sends the nameless cookie "=a=b" back as "a=b".
	pair = strings.TrimLeft(pair, "= \t")
	for _, stem := range [...]string{HostCookie, PlainCookie} {
		if len(pair) >= len(stem) && strings.EqualFold(pair[:len(stem)], stem) {
			after := strings.TrimLeft(pair[len(stem):], " \t")
			return after == "" || after[0] == '=' || strings.HasPrefix(after, "-login-") || strings.HasPrefix(after, "-rounds")
		}
	}
	return false
}

func hasOurCookie(line string) bool {
	for pair := range strings.SplitSeq(line, ";") {
		if IsOurCookie(pair) {
			return true
		}
	}
	return false
}

// AppCookies returns the Cookie header less our cookies. The rest keep their bytes.
func AppCookies(lines []string) string {
	if len(lines) == 1 && !hasOurCookie(lines[0]) {
		return lines[0] // with its own spacing, which a signature may cover
	}
	var buffer [512]byte
	kept := buffer[:0]
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			if pair = strings.TrimLeft(pair, " \t"); pair != "" && !IsOurCookie(pair) {
				kept = append(append(kept, "; "...), pair...)
			}
		}
	}
	return string(kept[min(len("; "), len(kept)):])
}
