package ingress

import (
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
)

const traefikPrefix = "traefik.ingress.kubernetes.io/"

// readTraefik reports those of Traefik's annotations that bear on who gets in. It
// returns whether they make the paths regular expressions.
func readTraefik(a *translate.Annotations, all map[string]string) (regexp bool) {
	// Both name objects that we cannot see: any middleware may be a guard, and TLS options may demand a certificate.
	for _, name := range []string{traefikPrefix + "router.middlewares", traefikPrefix + "router.tls.options"} {
		if text, found := all[name]; found && !strings.EqualFold(strings.TrimSpace(text), "false") {
			a.ObjectFaults = append(a.ObjectFaults, name+nginx.MayRestrict)
		}
	}
	const entryPoints = traefikPrefix + "router.entrypoints"
	entries, _ := translate.SplitList(all[entryPoints]) // with none, Traefik uses its defaults
	for _, entry := range entries {
		if !slices.Contains([]string{"web", "websecure", "http", "https"}, strings.ToLower(entry)) {
			a.Warn("%s names %.100q, which may be private, and has no effect; "+
				"to keep the Ingress off the main listeners, set gateway/listener or gateway/allow-cidrs", entryPoints, entry)
		}
	}
	return strings.TrimSpace(all[traefikPrefix+"router.pathmatcher"]) == "PathRegexp"
}
