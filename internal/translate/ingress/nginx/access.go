package nginx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/auth/password"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

var parseNetworks = listOf(request.ParseNetwork)

func (s *Settings) readAccess(policy *routes.Policy, replacesAuthURL bool) {
	r := s.reader
	allowKey := "whitelist-source-range"
	if r.has("allowlist-source-range") {
		allowKey = "allowlist-source-range"
	}
	s.allowed = read(r, allowKey, nil, parseNetworks, r.fail)
	s.denied = read(r, "denylist-source-range", nil, parseNetworks, r.fail)
	s.access.password = r.readPasswords()
	if s.access.password != nil {
		s.Traffic.Request.Headers = append(s.Traffic.Request.Headers, routes.HeaderEdit{Name: "Authorization"})
	}
	s.readAuthURL(policy, replacesAuthURL)
	if read(r, "satisfy", "all", oneOf("all", "any"), r.fail) == "all" {
		return
	}
	s.access.satisfyAny = true
	if r.has("auth-url") && (replacesAuthURL || s.check != nil) {
		// The gateway's sign-in is one of the guards that suffice, and nothing here may skip it.
		s.allowed, s.denied, s.snippet.addresses, s.access = nil, nil, nil, access{}
		r.Warn("%s does not skip the gateway's sign-in; for that, set gateway/public-cidrs", r.names["satisfy"])
	}
}

// access is what ingress-nginx checks on a path.
type access struct {
	certificate *routes.ClientCertificate
	addresses   []guard.AddressRule
	password    *guard.Password
	server      *guard.AuthServer
	unasked     []*routes.Condition // under which the server is not asked
	satisfyAny  bool
	// rangesComeFirst says that nothing of the path is due to an address that they refuse, unless it has answers.
	rangesComeFirst bool
}

// guards also has one for those of the path's answers that refuse.
func (a *access) guards(answers []routes.Answer) (all []routes.Guard) {
	if a.certificate != nil {
		all = append(all, &guard.Certificate{Rule: a.certificate})
	}
	if deny := guard.DenyFor(answers); deny != nil {
		all = append(all, deny)
	}
	var checks []routes.Guard
	addresses := a.addresses
	isAny := a.satisfyAny && (a.password != nil || a.server != nil)
	if isAny && addresses != nil { // only an address that a rule allows skips the others
		addresses = append(slices.Clip(addresses), guard.AddressRule{})
	}
	stage := guard.AfterAnswers
	if a.rangesComeFirst && !isAny && !slices.ContainsFunc(answers, routes.Answer.IsEarly) {
		stage = guard.BeforeRoute
	}
	if addresses != nil {
		checks = append(checks, &guard.Addresses{Rules: addresses, Stage: stage})
	}
	if a.password != nil {
		checks = append(checks, a.password)
	}
	if a.server != nil {
		checks = append(checks, guard.Except(a.unasked, a.server))
	}
	if isAny && len(checks) > 1 {
		return append(all, &guard.AnyOf{Guards: checks})
	}
	return append(all, checks...)
}

func (r *Reader) readPasswords() *guard.Password {
	if !r.has("auth-type") {
		return nil
	}
	if r.text("auth-type") != "basic" {
		r.fail("auth-type", errors.New("only basic is supported; write that, or use the gateway's sign-in"))
	} else if !r.has("auth-secret") {
		r.fail("auth-type", errors.New("it has no users; name their Secret in "+prefix+"auth-secret"))
	}
	realm := read(r, "auth-realm", "", func(text string) (string, error) {
		if text == "off" {
			r.Warn("%s is off, and a password is asked for all the same; to open the app, remove auth-type",
				r.names["auth-realm"])
		}
		if strings.ContainsAny(text, `"\`) || !httpguts.ValidHeaderFieldValue(text) {
			return "", errors.New("write a few words with no quotation mark")
		}
		return text, nil
	}, r.fail)
	form := read(r, "auth-secret-type", "auth-file", oneOf("auth-file", "auth-map"), r.fail)
	hashes := read(r, "auth-secret", nil, func(string) (map[string]string, error) {
		secret, err := r.secretOf("auth-secret")
		if err != nil {
			return nil, err
		}
		if form == "auth-file" {
			return r.usableHashes(parseHtpasswd(string(secret.Data[translate.HtpasswdKey])))
		}
		hashes := map[string]string{}
		for user, hash := range secret.Data {
			hashes[user] = strings.TrimSpace(string(hash))
		}
		return r.usableHashes(hashes)
	}, r.fail)
	return &guard.Password{Realm: realm, Hashes: hashes}
}

// parseHtpasswd reads lines of user:hash. A user's first line counts.
func parseHtpasswd(text string) map[string]string {
	hashes := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		user, rest, found := strings.Cut(strings.TrimSpace(line), ":")
		if _, seen := hashes[user]; found && !seen && !strings.HasPrefix(user, "#") {
			hashes[user], _, _ = strings.Cut(rest, ":") // a comment may follow
		}
	}
	return hashes
}

func (r *Reader) usableHashes(hashes map[string]string) (map[string]string, error) {
	cause := errors.New("it has no user; put the lines of htpasswd -B under the key auth, or set auth-secret-type")
	for _, user := range slices.Sorted(maps.Keys(hashes)) {
		if err := password.CheckHash(hashes[user]); err != nil {
			delete(hashes, user)
			cause = fmt.Errorf("the user %.60q cannot sign in: %w", user, err)
			r.Warn("%s", r.describe("auth-secret", cause))
		}
	}
	if len(hashes) == 0 {
		return nil, cause
	}
	return hashes, nil
}
