package kit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"
)

// OldCookie returns the Cookie line of a session that traefik-forward-auth issued.
func OldCookie(secret, domain, user string, expires time.Time) string {
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "%s%s%d", domain, user, expires.Unix())
	signature := base64.URLEncoding.EncodeToString(mac.Sum(nil))
	return fmt.Sprintf("Cookie: _forward_auth=%s|%d|%s", signature, expires.Unix(), user)
}
