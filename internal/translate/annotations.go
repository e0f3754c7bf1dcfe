// Package translate turns Kubernetes objects and their annotations into route
// specs and endpoint lists. Its functions are pure.
package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const annotationPrefix = "gateway/"

// placeKeys are the keys that make a route.
var placeKeys = []string{"prefix", "exact", "subdomain", "host", "listener"}

var knownKeys = append([]string{
	"port", "strip-prefix", "share-with", "enabled",
	"auth", "public-paths", "allow-groups", "allow-users", "allow-email-domains", "allow-cidrs", "allow-origins", "forward-groups",
	"timeout", "connect-timeout", "idle-timeout", "total-timeout", "max-body",
	"backend-protocol", "backend-ca-secret", "backend-server-name", "tls-secret", "sni",
	"title", "description", "icon",
}, placeKeys...)

// strayPaths stands for the unknown keys whose values look like paths. No annotation has this name.
const strayPaths = "?"

// A setting is one annotation: gateway/<key> or gateway/<key>.<route>.
type setting struct{ key, route string }

func (s setting) String() string {
	if s.route == "" {
		return annotationPrefix + s.key
	}
	return annotationPrefix + s.key + "." + s.route
}

// annotations are the gateway/ annotations of one object.
type annotations struct {
	values map[setting]string
	// faults break every route of the object, because it cannot be told which
	// route the mistake was meant for.
	faults []string
	// warnings are about settings that the routes work without.
	warnings []string
	// strange says that some key is like none of ours, and so may have been meant as a place.
	strange bool
}

func readAnnotations(meta *metav1.ObjectMeta) *annotations {
	a, all := &annotations{values: map[setting]string{}}, meta.Annotations
	for _, name := range slices.Sorted(maps.Keys(meta.Labels)) {
		if isOurs(name) && strayRule(name) != "" {
			a.faults = append(a.faults, name+" is a label, where it restricts nothing; move it to annotations")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !isOurs(name) {
			if meant := strayRule(name); meant != "" {
				a.faults = append(a.faults, unknownAnnotation(name, meant))
			}
			continue
		}
		s := settingOf(name)
		if !slices.Contains(knownKeys, s.key) || s.String() != name {
			a.readMisspelt(name, all)
			continue
		}
		a.values[s] = strings.TrimSpace(all[name])
	}
	// With our other annotations and no place, a place under a misspelt prefix was meant for us.
	if len(a.values) > 0 && len(a.routeNames()) == 0 {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if isStrayPlace(name) {
				a.readMisspelt(name, all)
			}
		}
	}
	return a
}

func settingOf(name string) (s setting) {
	_, rest, _ := strings.Cut(name, "/")
	s.key, s.route, _ = strings.Cut(rest, ".")
	return s
}

func unknownAnnotation(name, meant string) string {
	return fmt.Sprintf("%s is not a known annotation; did you mean %s?", name, meant)
}

// readMisspelt reports an unknown annotation. If it was meant as a place, it
// still marks out what to refuse.
func (a *annotations) readMisspelt(name string, all map[string]string) {
	written, text := settingOf(name), strings.TrimSpace(all[name])
	meant := setting{nearestKey(strings.ToLower(written.key)), written.route}
	near := isNear(strings.ToLower(written.key), meant.key)
	a.strange = a.strange || !near
	a.faults = append(a.faults, unknownAnnotation(name, meant.String()))
	_, alreadySet := all[meant.String()]
	switch {
	case near && slices.Contains(placeKeys, meant.key):
		if !alreadySet {
			a.values[meant] = text
		}
	case looksLikePaths(text) && !strings.Contains(written.key, "public"):
		a.values[setting{strayPaths, written.route}] += " " + text
	}
}

// isStrayPlace reports whether a name would be one of placeKeys but for a slip in its prefix.
func isStrayPlace(name string) bool {
	prefix, _, _ := strings.Cut(name, "/")
	return !isOurs(name) && slices.Contains(placeKeys, settingOf(name).key) && isNearPrefix(prefix+"/")
}

func isNearPrefix(prefix string) bool {
	return prefix == "gateway.io/" || isNear(prefix, annotationPrefix)
}

// strayRule returns the access rule that a name stands for if only its prefix is
// missing or misspelt, and otherwise "". To pass over one would let everyone in.
func strayRule(name string) string {
	prefix, rest, found := strings.Cut(name, "allow-")
	key, _, _ := strings.Cut(rest, ".")
	if found && slices.Contains(knownKeys, "allow-"+key) && (prefix == "" || isNearPrefix(prefix)) {
		return annotationPrefix + "allow-" + rest
	}
	return ""
}

func isOurs(name string) bool {
	return len(name) >= len(annotationPrefix) && strings.EqualFold(name[:len(annotationPrefix)], annotationPrefix)
}

// routeNames lists the routes that the annotations make, the unnamed one as "".
func (a *annotations) routeNames() []string {
	var names []string
	for s := range a.values {
		if (s.key == strayPaths || slices.Contains(placeKeys, s.key)) && !slices.Contains(names, s.route) {
			names = append(names, s.route)
		}
	}
	slices.Sort(names)
	return names
}

// checkSuffixes finds settings for a route that does not exist.
func (a *annotations) checkSuffixes(names []string) {
	var faults []string
	for s := range a.values {
		if s.route != "" && !slices.Contains(names, s.route) {
			faults = append(faults, fmt.Sprintf("%s is for a route named %q, and there is none; correct the name, or add %s",
				s, s.route, setting{"prefix", s.route}))
		}
	}
	slices.Sort(faults)
	a.faults = append(a.faults, faults...)
}

// isNear reports whether one word could be a slip for the other.
func isNear(a, b string) bool { return editDistance(a, b) <= 2 }

func nearestKey(key string) string {
	return slices.MinFunc(knownKeys, func(a, b string) int { return editDistance(key, a) - editDistance(key, b) })
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// splitList reads a JSON array, or items separated by commas or line breaks.
func splitList(text string) ([]string, error) {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	if strings.HasPrefix(text, "[") {
		items = nil
		if err := json.Unmarshal([]byte(text), &items); err != nil {
			return nil, errors.New(`write a JSON array of strings such as ["a", "b"], or leave out the brackets`)
		}
	}
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	items = slices.DeleteFunc(items, func(item string) bool { return item == "" })
	if len(items) == 0 {
		return nil, errors.New("the list is empty; name at least one item, or remove the annotation")
	}
	return items, nil
}
