package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

const (
	reservedPath = "/_oauth"
	// maxClaims bounds hosts times paths, which one short annotation could
	// otherwise drive into the millions.
	maxClaims = 1000
)

// readPlace reads where a route is. If the place is partly unreadable, it
// returns the part that is clear, and false.
func readPlace(r *reader, meta *metav1.ObjectMeta, opts Options) (routes.Place, bool) {
	before, home := len(r.faults), opts.Home
	place := readListener(r, opts)
	if len(r.faults) > before {
		return routes.Place{}, false
	}
	if place.TCP {
		return readTCPPlace(r, meta, place), len(r.faults) == before
	}
	if s, text, found := r.lookup("sni"); found && s.route == r.route {
		r.fail(s, text, errors.New("it needs a gateway/listener of the tcp kind; HTTP routes use gateway/host"))
	}

	// A named route that sets one key of a pair inherits neither: with only
	// exact.health set, it should not claim the plain route's prefix as well.
	paths, hasPaths := r.pair("prefix", "exact")
	hosts, hasHosts := r.pair("subdomain", "host")

	place.Prefixes = list(paths, "prefix", templated(meta, unreserved(routes.ParsePrefix)))
	place.Exact = list(paths, "exact", templated(meta, unreserved(routes.ParsePath)))
	place.Prefixes = append(place.Prefixes, starredPrefixes(paths)...)
	if !hasPaths {
		place.Prefixes = []string{"/"}
	}
	place.Hosts = slices.Concat(
		list(hosts, "subdomain", templated(meta, func(label string) (string, error) { return parseSubdomain(label, home) })),
		list(hosts, "host", templated(meta, routes.ParseHost)))
	if !hasHosts {
		place.Hosts = []string{home}
	}
	r.faults = slices.Concat(r.faults, paths.faults, hosts.faults)
	if claims := len(place.Hosts) * (len(place.Prefixes) + len(place.Exact)); claims > maxClaims {
		r.faults = append(r.faults, fmt.Sprintf("its hosts and paths make %d combinations; the limit is %d", claims, maxClaims))
		return routes.Place{}, false
	}
	return place, len(r.faults) == before
}

func readListener(r *reader, opts Options) routes.Place {
	return value(r, "listener", routes.Place{}, func(name string) (routes.Place, error) {
		name = strings.ToLower(name)
		tcp, known := opts.Listeners[name]
		if !known {
			return routes.Place{}, fmt.Errorf("the gateway has no such listener (it has %s); add --listener %s=PROTO://ADDR",
				cmp.Or(strings.Join(slices.Sorted(maps.Keys(opts.Listeners)), ", "), "none with a name"), name)
		}
		return routes.Place{Listener: name, TCP: tcp}, nil
	})
}

func readTCPPlace(r *reader, meta *metav1.ObjectMeta, place routes.Place) routes.Place {
	place.Hosts, place.Prefixes = []string{routes.AnyHost}, []string{"/"}
	if r.has("sni") {
		place.Hosts = list(r, "sni", templated(meta, routes.ParseHost))
	}
	for _, key := range []string{"prefix", "exact", "subdomain", "host"} {
		if s, text, found := r.lookup(key); found && s.route == r.route {
			r.fail(s, text, errors.New("a TCP route has no URL; remove it, or pick by TLS server name with gateway/sni"))
		}
	}
	return place
}

// pair returns a reader of two keys alone: the route's own if it sets either,
// else the object's defaults. It reports whether either is set.
func (r *reader) pair(a, b string) (*reader, bool) {
	own := &annotations{values: map[setting]string{}}
	for _, route := range []string{r.route, ""} {
		for _, s := range []setting{{a, route}, {b, route}} {
			if text, found := r.values[s]; found {
				own.values[s] = text
			}
		}
		if len(own.values) > 0 {
			break
		}
	}
	return &reader{annotations: own, route: r.route}, len(own.values) > 0
}

// starredPrefixes gives /app for the mistaken /app/*, so that the broken route
// guards the path that was plainly meant.
func starredPrefixes(r *reader) []string {
	_, text, _ := r.lookup("prefix")
	items, _ := splitList(text) // readPlace reports the error
	var prefixes []string
	for _, item := range items {
		if head := strings.TrimRight(item, "*"); head != item {
			if prefix, err := routes.ParsePrefix(head); err == nil && prefix != "/" {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes
}

func unreserved(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		path, err := parse(text)
		if err == nil && routes.Under(path, reservedPath) {
			return "", errors.New(reservedPath + " is reserved for sign-in; choose another path")
		}
		return path, err
	}
}

func parseSubdomain(label, home string) (string, error) {
	host, err := routes.ParseHost(label + "." + home)
	if err != nil || strings.ContainsAny(label, ".*") || len(label) > 63 {
		return "", errors.New("write one label such as wiki; a full name goes in gateway/host")
	}
	return host, nil
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// templated expands {name}, {namespace} and {label:KEY} before it parses.
func templated(meta *metav1.ObjectMeta, parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		var err error
		text = placeholder.ReplaceAllStringFunc(text, func(field string) string {
			field = strings.TrimSpace(field[1 : len(field)-1])
			kind, key, _ := strings.Cut(field, ":")
			key = strings.TrimSpace(key)
			switch {
			case strings.EqualFold(field, "name"):
				return meta.Name
			case strings.EqualFold(field, "namespace"):
				return meta.Namespace
			case !strings.EqualFold(kind, "label"):
				err = fmt.Errorf("{%s} is not known; use {name}, {namespace} or {label:KEY}", field)
			case meta.Labels[key] == "":
				err = fmt.Errorf("the object has no value for the label %q; add the label", key)
			}
			return meta.Labels[key]
		})
		if err != nil {
			return "", err
		}
		return parse(text)
	}
}
