package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	omniPrefix = "omni-kube-service-exposer.sidero.dev/"
	// aliasLength makes a chance collision among thousands of routes negligible.
	aliasLength = 10
)

// The rule of a port is named omniName and the host port. Its part is omniPart and the Service's port.
const (
	omniName = "omni-"
	omniPart = "port "
)

// An omniPort is an item of Omni's port annotation. The host port only names the route.
type omniPort struct {
	host    int
	service string // empty for the Service's first
}

// readOmniPorts skips bad items as Omni does, and keeps the former ones if none is good.
func (t *translation) readOmniPorts() []omniPort {
	text, found := t.service.Annotations[omniPrefix+"port"]
	if !found || !t.opts.Omni {
		return nil
	}
	var ports []omniPort
	for item := range strings.SplitSeq(text, ",") {
		host, target, _ := strings.Cut(item, ":")
		number, err := strconv.ParseUint(strings.TrimSpace(host), 10, 16)
		if err == nil && number > 0 && len(ports) < translate.MaxMatches {
			ports = append(ports, omniPort{int(number), strings.TrimSpace(target)})
		} else if strings.TrimSpace(item) != "" || item == text {
			t.annotations.Warn("%sport has %.100q: write a port from 1 to 65535, or HOSTPORT:SERVICEPORT", omniPrefix, item)
		}
	}
	if len(ports) == 0 {
		ports = t.formerOmniPorts()
	}
	slices.SortStableFunc(ports, func(a, b omniPort) int { return cmp.Compare(a.host, b.host) })
	return slices.CompactFunc(ports, func(a, b omniPort) bool { return a.host == b.host })
}

func (t *translation) formerOmniPorts() []omniPort {
	var ports []omniPort
	for _, rule := range t.former {
		if service, found := strings.CutPrefix(rule.ID.Part, omniPart); found {
			host, _ := strconv.Atoi(strings.TrimPrefix(rule.ID.Name, omniName)) // readOmniRoutes wrote it
			ports = append(ports, omniPort{host, service})
		}
	}
	return ports
}

// omniValue returns a port's own annotation for a key, else the Service's, and which it was.
func (t *translation) omniValue(key, port string) (name, text string, own bool) {
	name = omniPrefix + key + "-" + port
	text, own = t.service.Annotations[name]
	if !own {
		name = omniPrefix + key
		text = t.service.Annotations[name]
	}
	return name, strings.TrimSpace(text), own
}

// readOmniRoutes makes a subdomain route for each port. The Service's plain
// gateway/ annotations apply to them.
func (t *translation) readOmniRoutes() {
	ports := t.readOmniPorts()
	plainPrefixTaken := false
	for _, port := range ports {
		if t.annotations.Budget().Excess() != "" {
			break
		}
		number := strconv.Itoa(port.host)
		key, alias, own := t.omniValue("prefix", number)
		if alias == "" || !own && plainPrefixTaken {
			alias = stableAlias(t.source, number)
		} else if !own {
			plainPrefixTaken = true
		}
		host, err := parseSubdomain(alias, t.opts.Home)
		if err != nil {
			t.annotations.Warn("%s is %.100q, so port %s has no route: write one DNS label such as wiki", key, alias, number)
			continue
		}

		servicePort := port.service
		if servicePort == "" && len(t.service.Spec.Ports) > 0 {
			servicePort = strconv.Itoa(int(t.service.Spec.Ports[0].Port))
		}
		r := t.annotations.Reader("")
		d := t.readRoute(r, translate.MatchSet{Hosts: []string{host}, Prefixes: []string{"/"}}, servicePort)
		d.Rule.ID.Name = omniName + number
		d.Rule.ID.Part = omniPart + port.service
		d.Rule.Action.NoEndpointStatus = http.StatusBadGateway // as Omni's clients expect

		title := t.source.Name + "." + t.source.Namespace
		if len(ports) > 1 {
			title += ":" + number
		}
		_, label, hasOwnLabel := t.omniValue("label", number)
		iconKey, icon, _ := t.omniValue("icon", number)
		r.Budget().Spend(len(label))
		description := translate.Value(r, translate.DescriptionKey, "", translate.Verbatim)
		card := routes.Card{Title: cmp.Or(label, title), Description: description}
		if hasOwnLabel {
			card.Listing = routes.Listed
		}
		d.Rule.Card = r.Card(card, iconKey, icon)
		t.drafts = append(t.drafts, d)
	}
}

func stableAlias(source routes.Source, port string) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{source.Cluster, source.Namespace, source.Name, port}, "/")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:aliasLength])
}
