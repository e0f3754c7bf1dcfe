package translate

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
)

const (
	omniPrefix = "omni-kube-service-exposer.sidero.dev/"
	// aliasLength makes a chance collision among thousands of routes negligible.
	aliasLength = 10
)

// An omniPort is an item of Omni's port annotation. The host port only names
// the route.
type omniPort struct {
	host    uint64
	service string // empty for the Service's first
}

// readOmniPorts skips bad items as Omni does, and keeps the previous ones if none is good.
func readOmniPorts(a *annotations, service *corev1.Service, previous []omniPort) []omniPort {
	text, found := service.Annotations[omniPrefix+"port"]
	if !found {
		return nil
	}
	var ports []omniPort
	for item := range strings.SplitSeq(text, ",") {
		host, target, _ := strings.Cut(item, ":")
		number, err := strconv.ParseUint(strings.TrimSpace(host), 10, 16)
		if err == nil && number > 0 && len(ports) < maxClaims {
			ports = append(ports, omniPort{number, strings.TrimSpace(target)})
		} else if strings.TrimSpace(item) != "" || item == text {
			a.warnings = append(a.warnings, fmt.Sprintf("%sport has %.100q: write a port from 1 to 65535, or HOSTPORT:SERVICEPORT", omniPrefix, item))
		}
	}
	if len(ports) == 0 {
		return previous
	}
	slices.SortStableFunc(ports, func(a, b omniPort) int { return cmp.Compare(a.host, b.host) })
	return slices.CompactFunc(ports, func(a, b omniPort) bool { return a.host == b.host })
}

// omniRoutes makes a subdomain route for each port. The Service's plain
// gateway/ annotations apply to them.
func omniRoutes(a *annotations, source routes.Source, ports []omniPort, service *corev1.Service, others Objects, opts Options) []draft {
	var drafts []draft
	plainPrefixTaken := false
	for _, port := range ports {
		number := strconv.FormatUint(port.host, 10)
		lookup := func(key string) (name, text string, own bool) {
			if text, own = service.Annotations[omniPrefix+key+"-"+number]; own {
				return omniPrefix + key + "-" + number, strings.TrimSpace(text), true
			}
			return omniPrefix + key, strings.TrimSpace(service.Annotations[omniPrefix+key]), false
		}
		key, alias, own := lookup("prefix")
		if alias == "" || !own && plainPrefixTaken {
			alias = stableAlias(source, number)
		} else if !own {
			plainPrefixTaken = true
		}
		host, err := parseSubdomain(alias, opts.Home)
		if err != nil {
			a.warnings = append(a.warnings, fmt.Sprintf("%s is %.100q, so port %s has no route: write one DNS label such as wiki", key, alias, number))
			continue
		}

		r := &reader{annotations: a}
		spec := &routes.Spec{Source: source, Name: "omni-" + number, Omni: true, Place: routes.Place{Hosts: []string{host}, Prefixes: []string{"/"}}}
		if port.service == "" && len(service.Spec.Ports) > 0 {
			port.service = strconv.Itoa(int(service.Spec.Ports[0].Port))
		}
		d := readServiceRoute(r, spec, service, port.service, others, opts)

		title := source.Name + "." + source.Namespace
		if len(ports) > 1 {
			title += ":" + number
		}
		_, label, _ := lookup("label")
		iconKey, icon, _ := lookup("icon")
		spec.Card = a.card(cmp.Or(label, title), value(r, "description", "", verbatim), iconKey, icon)
		drafts = append(drafts, d)
	}
	return drafts
}

func stableAlias(source routes.Source, port string) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{source.Cluster, source.Namespace, source.Name, port}, "/")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:aliasLength])
}
