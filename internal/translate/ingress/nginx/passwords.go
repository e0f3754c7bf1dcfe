package nginx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/auth/password"
	"github.com/gateway/gateway/internal/translate"
)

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
		all, err := translate.ParseOnce(r.opts.Memo, secret, form, func() (users, error) {
			return usableOf(hashesIn(secret, form))
		})
		for _, cause := range all.unusable {
			r.Warn("%s", r.describe("auth-secret", cause))
		}
		return all.hashes, err
	}, r.fail)
	if hashes == nil {
		return &guard.Password{Realm: realm, Unread: r.objectNamed(r.text("auth-secret")).String()}
	}
	return &guard.Password{Realm: realm, Hashes: hashes}
}

func hashesIn(secret *corev1.Secret, form string) map[string]string {
	if form == "auth-file" {
		return parseHtpasswd(string(secret.Data[translate.HtpasswdKey]))
	}
	hashes := map[string]string{}
	for user, hash := range secret.Data {
		hashes[user] = strings.TrimSpace(string(hash))
	}
	return hashes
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

// maxUnusable bounds the users who are named as unable to sign in.
const maxUnusable = 10

// users are those of one Secret.
type users struct {
	hashes   map[string]string
	unusable []error // why the first of the others cannot sign in
}

func usableOf(hashes map[string]string) (users, error) {
	all := users{hashes: map[string]string{}}
	cause := errors.New("it has no user; put the lines of htpasswd -B under the key auth, or set auth-secret-type")
	for _, user := range slices.Sorted(maps.Keys(hashes)) {
		if err := password.CheckHash(hashes[user]); err == nil {
			all.hashes[user] = hashes[user]
		} else if len(all.unusable) < maxUnusable {
			cause = fmt.Errorf("the user %.60q cannot sign in: %w", user, err)
			all.unusable = append(all.unusable, cause)
		}
	}
	if len(all.hashes) == 0 {
		return all, cause
	}
	return all, nil
}
