package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

const (
	nginxPrefix       = "nginx.ingress.kubernetes.io/"
	legacyNginxPrefix = "ingress.kubernetes.io/"
	// traefikMiddlewares names middlewares that we cannot see, and any may be a guard.
	traefikMiddlewares = "traefik.ingress.kubernetes.io/router.middlewares"
)

// nginxSettings are those of ingress-nginx's annotations that a Spec has no field for.
type nginxSettings struct {
	protocol      *routes.Protocol
	canary        bool
	forceRedirect bool
	noRedirect    bool
}

// IsRead reports whether translation looks at an annotation. No other needs keeping.
func IsRead(name string) bool {
	return isOurs(name) || strayRule(name) != "" || strings.HasPrefix(name, omniPrefix) || strings.Contains(name, legacyNginxPrefix) ||
		name == legacyClassAnnotation || strings.HasPrefix(name, "ingressclass.kubernetes.io/")
}

// readNginx applies ingress-nginx's annotations to spec, as defaults for ours.
func readNginx(a *annotations, all map[string]string, spec *routes.Spec) nginxSettings {
	var settings nginxSettings
	for _, name := range slices.Sorted(maps.Keys(all)) {
		key, found := strings.CutPrefix(name, nginxPrefix)
		if !found {
			key, found = strings.CutPrefix(name, legacyNginxPrefix)
		}
		if !found && name != traefikMiddlewares {
			continue
		}
		text := strings.TrimSpace(all[name])
		known, err := settings.apply(key, text, spec)
		switch {
		case err != nil:
			a.faults = append(a.faults, fmt.Sprintf("%s is %.200q: %v", name, text, err))
		case settings.canary && key == "canary":
			a.warnings = append(a.warnings, name+" is not supported, so this Ingress gets no traffic")
		case known:
		case (name == traefikMiddlewares || restrictsAccess(key)) && !strings.EqualFold(text, "false"):
			a.faults = append(a.faults, name+" may restrict access and is not supported; say the same with gateway/ annotations, then remove it")
		default:
			a.warnings = append(a.warnings, name+" is not supported, and has no effect")
		}
	}
	return settings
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
		t.Connect, err = parseDuration(text)
	case "proxy-read-timeout", "proxy-send-timeout":
		// nginx measures both between two reads or writes, as our idle limit does.
		if limit, err = parseDuration(text); key == "proxy-read-timeout" {
			t.Response, t.GRPCResponse, t.Idle, t.StreamIdle = limit, limit, limit, limit
		} else {
			t.Idle = max(t.Response, limit) // which is the read timeout, or its default
		}
	case "proxy-body-size":
		spec.MaxBody, err = parseSize(strings.NewReplacer("k", "Ki", "m", "Mi", "g", "Gi").Replace(strings.ToLower(text)))
		if err != nil {
			err = errors.New("write a size such as 512k, 8m or 1g, or 0 for no limit")
		}
	case "backend-protocol":
		n.protocol = new(routes.Protocol)
		*n.protocol, err = parseProtocol(strings.NewReplacer("grpcs", "https", "grpc", "h2c", "auto_", "").Replace(strings.ToLower(text)))
	case "ssl-redirect": // sorts after force-ssl-redirect, which has the last word
		on, err = parseBool(text)
		n.noRedirect = !on && !n.forceRedirect
	case "force-ssl-redirect":
		n.forceRedirect, err = parseBool(text)
	case "whitelist-source-range", "allowlist-source-range":
		var items []string
		items, err = splitList(text)
		for _, item := range items {
			network, bad := routes.ParseNetwork(item)
			spec.Policy.CIDRs, err = append(spec.Policy.CIDRs, network), cmp.Or(err, bad)
		}
	case "canary":
		n.canary, err = parseBool(text)
	default:
		return false, nil
	}
	return true, err
}
