package ingress

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	// legacyNginxPrefix, with "nginx." before it, is the present one.
	legacyNginxPrefix = "ingress.kubernetes.io/"
	traefikPrefix     = "traefik.ingress.kubernetes.io/"
)

// nginxSettings are those of ingress-nginx's annotations that a Spec has no field for.
type nginxSettings struct {
	protocol      *routes.Protocol
	canary        bool
	forceRedirect bool
	noRedirect    bool
	regexp        bool // the paths are meant as regular expressions
}

// Reads reports whether translation looks at an annotation of an Ingress or an IngressClass.
func Reads(name string) bool {
	return translate.Reads(name) || strings.Contains(name, legacyNginxPrefix) || name == legacyClassAnnotation ||
		name == networkingv1.AnnotationIsDefaultIngressClass
}

const mayRestrict = " may restrict access and is not supported; say the same with gateway/ annotations, then remove it"

// nginxNames returns the annotation that counts for each of ingress-nginx's keys,
// and warns of those that another overrides.
func nginxNames(a *translate.Annotations, all map[string]string) map[string]string {
	names := map[string]string{}
	override := func(loser, winner string) {
		a.Warn("%s has no effect beside %s; remove it", loser, winner)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) { // the old prefix sorts first
		key, found := strings.CutPrefix(strings.TrimPrefix(name, "nginx."), legacyNginxPrefix)
		if !found {
			continue
		}
		if old := names[key]; old != "" && all[old] != all[name] {
			override(old, name)
		}
		names[key] = name
	}
	if allow, white := names["allowlist-source-range"], names["whitelist-source-range"]; allow != "" && white != "" {
		override(white, allow)
		delete(names, "whitelist-source-range")
	}
	return names
}

// readNginx applies ingress-nginx's annotations to spec, as defaults for ours.
func readNginx(a *translate.Annotations, all map[string]string, spec *routes.Spec) nginxSettings {
	var settings nginxSettings
	names := nginxNames(a, all)
	for _, key := range slices.Sorted(maps.Keys(names)) {
		name := names[key]
		text := strings.TrimSpace(all[name])
		known, err := settings.apply(key, text, spec)
		switch {
		case err != nil:
			a.FailObject("%s is %.200q: %v", name, text, err)
		case settings.canary && key == "canary":
			a.Warnings = append(a.Warnings, name+" is not supported, so this Ingress gets no traffic")
		case known:
		case restrictsAccess(key) && !strings.EqualFold(text, "false"):
			a.ObjectFaults = append(a.ObjectFaults, name+mayRestrict)
		default:
			a.Warnings = append(a.Warnings, name+" is not supported, and has no effect")
		}
	}
	settings.noRedirect = settings.noRedirect && !settings.forceRedirect
	settings.regexp = readTraefik(a, all) || settings.regexp
	return settings
}

// readTraefik reports those of Traefik's annotations that bear on who gets in. It
// returns whether they make the paths regular expressions.
func readTraefik(a *translate.Annotations, all map[string]string) (regexp bool) {
	// Both name objects that we cannot see: any middleware may be a guard, and TLS options may demand a certificate.
	for _, name := range []string{traefikPrefix + "router.middlewares", traefikPrefix + "router.tls.options"} {
		if text, found := all[name]; found && !strings.EqualFold(strings.TrimSpace(text), "false") {
			a.ObjectFaults = append(a.ObjectFaults, name+mayRestrict)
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

func restrictsAccess(key string) bool {
	return strings.HasPrefix(key, "auth-") || strings.HasSuffix(key, "-snippet") || strings.HasSuffix(key, "-source-range") ||
		slices.Contains([]string{"satisfy", "enable-global-auth", "enable-modsecurity", "enable-owasp-core-rules"}, key)
}

func (n *nginxSettings) apply(key, text string, spec *routes.Spec) (known bool, err error) {
	var limit time.Duration
	var on bool
	switch t := &spec.Timeouts; key {
	case "proxy-connect-timeout":
		t.Connect, err = translate.ParseDuration(text)
	case "proxy-read-timeout", "proxy-send-timeout":
		// nginx measures both between two reads or writes, as our idle limit does.
		if limit, err = translate.ParseDuration(text); key == "proxy-read-timeout" {
			t.Response, t.GRPCResponse, t.Idle, t.StreamIdle = limit, limit, limit, limit
		} else {
			t.Idle = max(t.Response, limit) // which is the read timeout, or its default
		}
	case "proxy-body-size":
		spec.MaxBody, err = translate.ParseSize(strings.NewReplacer("k", "Ki", "m", "Mi", "g", "Gi").Replace(strings.ToLower(text)))
		if err != nil {
			err = errors.New("write a size such as 512k, 8m or 1g, or 0 for no limit")
		}
	case "backend-protocol":
		n.protocol = new(routes.Protocol)
		*n.protocol, err = translate.ParseProtocol(strings.NewReplacer("grpcs", "https", "grpc", "h2c", "auto_", "").Replace(strings.ToLower(text)))
	case "ssl-redirect":
		on, err = translate.ParseBool(text)
		n.noRedirect = !on
	case "force-ssl-redirect":
		n.forceRedirect, err = translate.ParseBool(text)
	case "whitelist-source-range", "allowlist-source-range":
		var items []string
		items, err = translate.SplitList(text)
		for _, item := range items {
			network, bad := request.ParseNetwork(item)
			spec.Policy.CIDRs, err = append(spec.Policy.CIDRs, network), cmp.Or(err, bad)
		}
	case "canary":
		n.canary, err = translate.ParseBool(text)
	case "use-regex", "rewrite-target": // neither is supported, but either widens what a guard covers
		off := slices.Contains([]string{"", "0", "f", "false"}, strings.ToLower(text))
		n.regexp = n.regexp || !off
		return false, nil
	default:
		return false, nil
	}
	return true, err
}
