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
	"github.com/gateway/gateway/internal/urlpath"
)

const (
	reservedPath = "/_oauth"
	// maxClaims bounds hosts times paths, which one short annotation could
	// otherwise drive into the millions.
	maxClaims = 1000
)

// readPlace reads where a route is. A place with a mistake is all that it could
// mean. The result is false if some part of it gives no hint of that.
func readPlace(r *reader, meta *metav1.ObjectMeta, opts Options) (routes.Place, bool) {
	place, known := readListener(r, opts)
	if !known {
		return routes.Place{}, false
	}
	if place.TCP {
		place = readTCPPlace(r, meta, place)
		return place, len(place.Hosts) > 0
	}
	if s, text, found := r.lookup("sni"); found && s.route == r.route {
		r.fail(s, text, errors.New("it needs a gateway/listener of the tcp kind; HTTP routes use gateway/host"))
	}

	// A named route that sets one key of a pair inherits neither: with only
	// exact.health set, it should not claim the plain route's prefix as well.
	paths, hasPaths := r.pair("prefix", "exact")
	hosts, hasHosts := r.pair("subdomain", "host")
	p := placeReader{meta: meta, place: place, located: true}
	p.readPaths(paths)
	p.readHosts(hosts, opts.Home)
	stray := r.values[setting{strayPaths, r.route}]
	p.place.Patterns = append(p.place.Patterns, guessPaths(stray).asPatterns()...)
	if !hasPaths && (hasHosts || stray == "" || r.has("listener")) {
		p.place.Prefixes = []string{"/"}
	}
	if !hasHosts {
		p.place.Hosts = []string{opts.Home}
	}
	r.faults = slices.Concat(r.faults, paths.faults, hosts.faults)
	p.place.Patterns = boundPatterns(p.place.Patterns)
	if claims := len(p.place.Hosts) * (len(p.place.Prefixes) + len(p.place.Exact)); claims > maxClaims {
		r.faults = append(r.faults, fmt.Sprintf("its hosts and paths make %d combinations; the limit is %d", claims, maxClaims))
		return asPatterns(p.place), p.located
	}
	return p.place, p.located
}

// A placeReader gathers the place of an HTTP route.
type placeReader struct {
	meta    *metav1.ObjectMeta
	place   routes.Place
	located bool // each mistake so far has shown what it could mean
}

// read returns a setting's good items, and the text of the others with its templates filled in.
func (p *placeReader) read(r *reader, key string, parse func(string) (string, error)) (good, refused []string) {
	good = list(r, key, func(item string) (string, error) {
		item, err := expand(p.meta, item)
		parsed, bad := parse(item)
		if err = cmp.Or(err, bad); err != nil {
			refused = append(refused, item)
		}
		return parsed, err
	})
	if _, text, found := r.lookup(key); found && len(good)+len(refused) == 0 { // it is not even a list
		text, _ = expand(p.meta, text)
		refused = []string{text}
	}
	return good, refused
}

func (p *placeReader) readPaths(r *reader) {
	var badPrefixes, badExact []string
	p.place.Prefixes, badPrefixes = p.read(r, "prefix", unreserved(urlpath.ParsePrefix))
	p.place.Exact, badExact = p.read(r, "exact", unreserved(urlpath.ParsePath))
	for i, text := range slices.Concat(badPrefixes, badExact) {
		guessed := guessPaths(text)
		if i < len(badPrefixes) {
			p.place.Prefixes = append(p.place.Prefixes, guessed.prefixes()...)
		} else {
			p.place.Exact = append(p.place.Exact, guessed.plain...)
		}
		p.place.Patterns = append(p.place.Patterns, guessed.patterns...)
		p.located = p.located && len(guessed.plain)+len(guessed.patterns) > 0
	}
}

func (p *placeReader) readHosts(r *reader, home string) {
	subdomains, badSubdomains := p.read(r, "subdomain", func(label string) (string, error) {
		return parseSubdomain(label, home)
	})
	hosts, badHosts := p.read(r, "host", urlpath.ParseHost)
	p.place.Hosts = slices.Concat(subdomains, hosts)
	add := func(guessed []string) {
		p.place.Hosts = append(p.place.Hosts, guessed...)
		p.located = p.located && len(guessed) > 0
	}
	for _, text := range badSubdomains {
		add(guessSubdomains(text, home))
	}
	for _, text := range badHosts {
		add(guessHosts(text))
	}
	for _, text := range slices.Concat(badSubdomains, badHosts) {
		p.place.Patterns = append(p.place.Patterns, guessPaths(pathAfterHost(text)).asPatterns()...)
	}
}

// readListener reads a route's listener. For a misspelt name it gives the one that
// was meant, and for a name that is like none it reports false.
func readListener(r *reader, opts Options) (routes.Place, bool) {
	s, text, found := r.lookup("listener")
	if !found {
		return routes.Place{}, true
	}
	name := strings.ToLower(text)
	if tcp, known := opts.Listeners[name]; known {
		return routes.Place{Listener: name, TCP: tcp}, true
	}
	names := slices.Sorted(maps.Keys(opts.Listeners))
	r.fail(s, text, fmt.Errorf("the gateway has no such listener (it has %s); add --listener %s=PROTO://ADDR",
		cmp.Or(strings.Join(names, ", "), "none with a name"), name))
	for _, meant := range names {
		if isNear(name, meant) && !opts.Listeners[meant] {
			return routes.Place{Listener: meant}, true
		}
	}
	return routes.Place{}, false
}

func readTCPPlace(r *reader, meta *metav1.ObjectMeta, place routes.Place) routes.Place {
	place.Hosts, place.Prefixes = []string{routes.AnyHost}, []string{"/"}
	if r.has("sni") {
		var refused []string
		place.Hosts, refused = (&placeReader{meta: meta}).read(r, "sni", urlpath.ParseHost)
		place.Hosts = append(place.Hosts, guessHosts(strings.Join(refused, ","))...)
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

func unreserved(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		path, err := parse(text)
		if err == nil && urlpath.Under(path, reservedPath) {
			return "", errors.New(reservedPath + " is reserved for sign-in; choose another path")
		}
		return path, err
	}
}

func parseSubdomain(label, home string) (string, error) {
	host, err := urlpath.ParseHost(label + "." + home)
	if err != nil || strings.ContainsAny(label, ".*") || len(label) > 63 {
		return "", errors.New("write one label such as wiki; a full name goes in gateway/host")
	}
	return host, nil
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// expand fills in {name}, {namespace} and {label:KEY}. It leaves those that it cannot.
func expand(meta *metav1.ObjectMeta, text string) (string, error) {
	var err error
	text = placeholder.ReplaceAllStringFunc(text, func(written string) string {
		field := strings.TrimSpace(written[1 : len(written)-1])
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
		return cmp.Or(meta.Labels[key], written)
	})
	return text, err
}
