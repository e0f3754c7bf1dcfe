package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

func (r *Reader) readAffinity() *routes.Affinity {
	if read(r, "affinity", "", oneOf("cookie"), r.ignore) != "" {
		return r.readCookieAffinity()
	}
	key := read(r, "upstream-hash-by", nil, r.pathScope().parse, r.fail)
	if key == nil {
		return nil
	}
	affinity := &routes.Affinity{Key: key}
	if r.isOn("upstream-hash-by-subset") {
		affinity.Subset = read(r, "upstream-hash-by-subset-size", 3, parseCount, r.ignore)
	}
	return affinity
}

var sameSites = map[string]http.SameSite{
	"none": http.SameSiteNoneMode, "lax": http.SameSiteLaxMode, "strict": http.SameSiteStrictMode,
}

func (r *Reader) readCookieAffinity() *routes.Affinity {
	name := read(r, "session-cookie-name", "INGRESSCOOKIE", func(text string) (string, error) {
		if !httpguts.ValidHeaderFieldName(text) || header.IsOurCookie(text) {
			return "", errors.New("write a name in letters, digits and dashes, and none of the gateway's own")
		}
		return text, nil
	}, r.warn)
	pathOf := func(text string) (string, error) {
		return text, (&http.Cookie{Name: name, Path: text}).Valid() //nolint:gosec // only checked
	}
	if r.isOn("session-cookie-conditional-samesite-none") {
		r.Warn("%s has no effect: all browsers get the same cookie", r.names["session-cookie-conditional-samesite-none"])
	}
	r.isOn("session-cookie-change-on-failure") // it always does
	return &routes.Affinity{
		Cookie: &http.Cookie{ //nolint:gosec // as the Ingress asks; Secure over HTTPS
			Name:     name,
			HttpOnly: true,
			Path:     read(r, "session-cookie-path", "", pathOf, r.warn),
			Domain:   read(r, "session-cookie-domain", "", parseCookieDomain, r.ignore),
			Secure:   r.isOn("session-cookie-secure"),
			MaxAge:   read(r, "session-cookie-max-age", 0, parseSeconds, r.ignore),
			SameSite: sameSites[read(r, "session-cookie-samesite", "", oneOf("none", "lax", "strict"), r.ignore)],
		},
		Expires:    read(r, "session-cookie-expires", 0, parseSeconds, r.ignore),
		Rebalances: read(r, "affinity-mode", "balanced", oneOf("balanced", "persistent"), r.ignore) == "balanced",
	}
}

func parseCookieDomain(text string) (string, error) {
	return urlpath.ParseHost(strings.TrimPrefix(text, "."))
}

func parseSeconds(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("write a number of seconds")
	}
	return int(n), nil
}

func (r *Reader) readRateLimits(t *routes.RequestLimits) {
	multiplier := cmp.Or(read(r, "limit-burst-multiplier", 0, parseCount, r.fail), 5)
	for _, limit := range []struct {
		key     string
		seconds float64
	}{{"limit-rps", 1}, {"limit-rpm", 60}} {
		if count := read(r, limit.key, 0, parseCount, r.fail); count > 0 {
			t.Rates = append(t.Rates, routes.RateLimit{
				PerSecond: float64(count) / limit.seconds,
				Burst:     1 + count*multiplier,
				ByAddress: true,
				Status:    http.StatusServiceUnavailable,
			})
		}
	}
	t.MaxPerAddress = read(r, "limit-connections", 0, parseCount, r.fail)
	t.Unlimited = read(r, "limit-whitelist", nil, parseNetworks, r.fail)
	t.Unlimited = read(r, "limit-allowlist", t.Unlimited, parseNetworks, r.fail)
}

// readBackup reads default-backend, or returns nil.
func (r *Reader) readBackup() *routes.WeightedBackend {
	const errorsKey = "custom-http-errors"
	statuses := read(r, errorsKey, nil, listOf(func(text string) (int, error) {
		status, err := strconv.Atoi(text)
		if err != nil || status < http.StatusMultipleChoices || status > 599 {
			return 0, errors.New("write statuses from 300 to 599, with commas between")
		}
		return status, nil
	}), r.fail)
	if statuses != nil && !r.has("default-backend") {
		r.Warn("%s has no effect without %sdefault-backend: there is no global one", r.names[errorsKey], prefix)
	}
	spares := r.isOn("disable-proxy-intercept-errors")
	return read(r, "default-backend", nil, func(text string) (*routes.WeightedBackend, error) {
		service, err := lookUp(r, text, r.others.Service)
		if err != nil {
			return nil, err
		}
		var port string
		if len(service.Spec.Ports) > 0 {
			port = strconv.Itoa(int(service.Spec.Ports[0].Port))
		}
		backend, err := translate.BackendOf(service, port, r.opts)
		backend.Protocol = routes.HTTP
		pages := &routes.ErrorPages{Statuses: statuses, SparesBackend: spares}
		return &routes.WeightedBackend{Backend: backend, Options: &routes.BackendOptions{Backup: pages}}, err
	}, r.warn)
}

// BackupFor returns the backup of a rule with a Service and port, or nil.
func (s *Settings) BackupFor(service, port string) *routes.WeightedBackend {
	if s.backup == nil {
		return nil
	}
	backup, source := *s.backup, s.reader.source
	backup.Options = new(*backup.Options)
	backup.Options.Request.Headers = append(sets("X-Format: $http_accept", "X-Original-Uri: $request_uri"),
		routes.HeaderEdit{Name: "X-Namespace", Value: expand.Fixed(source.Namespace)},
		routes.HeaderEdit{Name: "X-Ingress-Name", Value: expand.Fixed(source.Name)},
		routes.HeaderEdit{Name: "X-Service-Name", Value: expand.Fixed(service)},
		routes.HeaderEdit{Name: "X-Service-Port", Value: expand.Fixed(port)})
	return &backup
}
