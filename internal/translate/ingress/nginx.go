package ingress

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// legacyNginxPrefix, with "nginx." before it, is the present one.
const legacyNginxPrefix = "ingress.kubernetes.io/"

// nginxSettings are those of ingress-nginx's annotations that an Action has no field for.
type nginxSettings struct {
	protocol      *routes.Protocol
	networks      []netip.Prefix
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
	allow, white := names["allowlist-source-range"], names["whitelist-source-range"]
	if allow != "" && white != "" {
		override(white, allow)
		delete(names, "whitelist-source-range")
	}
	return names
}

// readNginx applies ingress-nginx's annotations to action, as defaults for ours.
func readNginx(a *translate.Annotations, all map[string]string, action *routes.Action) nginxSettings {
	var settings nginxSettings
	names := nginxNames(a, all)
	for _, key := range slices.Sorted(maps.Keys(names)) {
		name := names[key]
		text := strings.TrimSpace(all[name])
		known, err := settings.apply(key, text, action)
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

// accessKeys may keep someone out, beside those that restrictsAccess knows by a prefix or suffix.
var accessKeys = []string{"satisfy", "enable-global-auth", "enable-modsecurity", "enable-owasp-core-rules"}

func restrictsAccess(key string) bool {
	return strings.HasPrefix(key, "auth-") || strings.HasSuffix(key, "-snippet") ||
		strings.HasSuffix(key, "-source-range") || slices.Contains(accessKeys, key)
}

// These turn ingress-nginx's values into ours.
var (
	nginxUnits     = strings.NewReplacer("k", "Ki", "m", "Mi", "g", "Gi")
	nginxProtocols = strings.NewReplacer("grpcs", "https", "grpc", "h2c", "auto_", "")
)

func (n *nginxSettings) apply(key, text string, action *routes.Action) (known bool, err error) {
	timeouts := &action.Timeouts
	switch key {
	case "proxy-connect-timeout":
		timeouts.Connect, err = translate.ParseDuration(text)
	case "proxy-read-timeout":
		// nginx measures this between two reads, as our idle limit does.
		timeouts.Response, err = translate.ParseDuration(text)
		timeouts.GRPCResponse = timeouts.Response
		timeouts.Idle = timeouts.Response
		timeouts.StreamIdle = timeouts.Response
	case "proxy-send-timeout":
		var limit time.Duration
		limit, err = translate.ParseDuration(text)
		timeouts.Idle = max(timeouts.Response, limit) // Response is the read timeout, or its default
	case "proxy-body-size":
		action.MaxBody, err = translate.ParseSize(nginxUnits.Replace(strings.ToLower(text)))
		if err != nil {
			err = errors.New("write a size such as 512k, 8m or 1g, or 0 for no limit")
		}
	case "backend-protocol":
		n.protocol = new(routes.Protocol)
		*n.protocol, err = translate.ParseProtocol(nginxProtocols.Replace(strings.ToLower(text)))
	case "ssl-redirect":
		var on bool
		on, err = translate.ParseBool(text)
		n.noRedirect = !on
	case "force-ssl-redirect":
		n.forceRedirect, err = translate.ParseBool(text)
	case "whitelist-source-range", "allowlist-source-range":
		n.networks, err = parseNetworks(text)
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

func parseNetworks(text string) ([]netip.Prefix, error) {
	items, err := translate.SplitList(text)
	if err != nil {
		return nil, err
	}
	networks := make([]netip.Prefix, len(items))
	for i, item := range items {
		networks[i], err = request.ParseNetwork(item)
		if err != nil {
			return nil, err
		}
	}
	return networks, nil
}
