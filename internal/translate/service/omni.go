package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	omniPrefix = "omni-kube-service-exposer.sidero.dev/"
	// aliasLength makes a chance collision among thousands of routes negligible.
	aliasLength = 10
)

// readOmniPorts skips bad items as Omni does, and keeps the previous ones if none is good.
func readOmniPorts(a *translate.Annotations, service *corev1.Service, previous []translate.OmniPort) []translate.OmniPort {
	text, found := service.Annotations[omniPrefix+"port"]
	if !found {
		return nil
	}
	var ports []translate.OmniPort
	for item := range strings.SplitSeq(text, ",") {
		host, target, _ := strings.Cut(item, ":")
		number, err := strconv.ParseUint(strings.TrimSpace(host), 10, 16)
		if err == nil && number > 0 && len(ports) < translate.MaxMatches {
			ports = append(ports, translate.OmniPort{Host: number, Service: strings.TrimSpace(target)})
		} else if strings.TrimSpace(item) != "" || item == text {
			a.Warn("%sport has %.100q: write a port from 1 to 65535, or HOSTPORT:SERVICEPORT", omniPrefix, item)
		}
	}
	if len(ports) == 0 {
		return previous
	}
	slices.SortStableFunc(ports, func(a, b translate.OmniPort) int { return cmp.Compare(a.Host, b.Host) })
	return slices.CompactFunc(ports, func(a, b translate.OmniPort) bool { return a.Host == b.Host })
}

// omniRoutes makes a subdomain route for each port. The Service's plain
// gateway/ annotations apply to them.
func omniRoutes(a *translate.Annotations, source routes.Source, ports []translate.OmniPort, service *corev1.Service, others translate.Objects, opts translate.Options) []translate.Draft {
	var drafts []translate.Draft
	plainPrefixTaken := false
	for _, port := range ports {
		number := strconv.FormatUint(port.Host, 10)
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
			a.Warn("%s is %.100q, so port %s has no route: write one DNS label such as wiki", key, alias, number)
			continue
		}

		r := a.Reader("")
		spec := &routes.Spec{Source: source, Name: "omni-" + number, Omni: true, Place: routes.Place{Hosts: []string{host}, Prefixes: []string{"/"}}}
		if port.Service == "" && len(service.Spec.Ports) > 0 {
			port.Service = strconv.Itoa(int(service.Spec.Ports[0].Port))
		}
		d := readServiceRoute(r, spec, service, port.Service, others, opts)

		title := source.Name + "." + source.Namespace
		if len(ports) > 1 {
			title += ":" + number
		}
		_, label, _ := lookup("label")
		iconKey, icon, _ := lookup("icon")
		spec.Card = a.Card(cmp.Or(label, title), translate.Value(r, translate.DescriptionKey, "", translate.Verbatim), iconKey, icon)
		drafts = append(drafts, d)
	}
	return drafts
}

func stableAlias(source routes.Source, port string) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{source.Cluster, source.Namespace, source.Name, port}, "/")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:aliasLength])
}
