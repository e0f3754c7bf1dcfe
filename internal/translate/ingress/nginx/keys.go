// Package nginx reads ingress-nginx's annotations, and translates them to the gateway's own actions. It is pure.
package nginx

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// The old and the present prefix of ingress-nginx's annotations.
const (
	legacyPrefix = "ingress.kubernetes.io/"
	prefix       = "nginx." + legacyPrefix
)

// MayRestrict ends the message on an annotation that closes its Ingress.
const MayRestrict = " may restrict access and is not supported; say the same with gateway/ annotations, then remove it"

// Reads reports whether an annotation may be one of ingress-nginx's.
func Reads(name string) bool { return strings.Contains(name, legacyPrefix) }

// A Reader reads the annotations of one Ingress. A mistake is a fault, which closes the Ingress;
// a warning, where the gateway does otherwise than ingress-nginx; or a note, where it does the same.
type Reader struct {
	*translate.Annotations
	source routes.Source
	others translate.Objects
	opts   translate.Options

	all    map[string]string
	names  map[string]string // the annotation that counts, by key
	unread map[string]bool
	// declared are the variables that the snippets of its paths have set so far.
	declared scope

	// These are kept, since an Ingress may have many hosts.
	neighbours map[*translate.Neighbour]*Reader
	server     *server
	clients    *clients
	backendTLS *backendTLS
	canary     *Canary
	// isNeighbour says that the annotations are read for another Ingress.
	isNeighbour bool
}

// legacyKeys count under the old prefix too, as do those that may restrict access.
var legacyKeys = []string{
	"proxy-connect-timeout", "proxy-read-timeout", "proxy-send-timeout", "proxy-body-size", "backend-protocol",
	"ssl-redirect", "force-ssl-redirect", "canary",
}

// NewReader returns a Reader that reports to a.
func NewReader(
	a *translate.Annotations, all map[string]string, source routes.Source,
	others translate.Objects, opts translate.Options,
) *Reader {
	r := &Reader{Annotations: a, source: source, others: others, opts: opts, all: all}
	r.names, r.unread, r.declared = map[string]string{}, map[string]bool{}, scope{}
	override := func(loser, winner string) { a.Warn("%s has no effect beside %s; remove it", loser, winner) }
	for _, name := range slices.Sorted(maps.Keys(all)) { // the old prefix sorts first
		key, found := strings.CutPrefix(strings.TrimPrefix(name, "nginx."), legacyPrefix)
		if !found {
			continue
		}
		if name == legacyPrefix+key && !slices.Contains(legacyKeys, key) && !restrictsAccess(key) {
			a.Note("%s has no effect, nor had it in ingress-nginx, whose prefix is %s", name, prefix)
			continue
		}
		if old := r.names[key]; old != "" && all[old] != all[name] {
			override(old, name)
		}
		r.names[key], r.unread[key] = name, true
	}
	if r.has("allowlist-source-range") && r.has("whitelist-source-range") {
		override(r.names["whitelist-source-range"], r.names["allowlist-source-range"])
		delete(r.unread, "whitelist-source-range")
	}
	return r
}

// readerOf returns a reader of a neighbour's annotations, which reports to no one.
func (r *Reader) readerOf(n *translate.Neighbour) *Reader {
	if n.Source == r.source {
		return r
	}
	if r.neighbours == nil {
		r.neighbours = map[*translate.Neighbour]*Reader{}
	}
	if r.neighbours[n] == nil {
		r.neighbours[n] = NewReader(r.Apart(), n.Annotations, n.Source, r.others, r.opts)
		r.neighbours[n].isNeighbour = true
	}
	return r.neighbours[n]
}

func (r *Reader) has(key string) bool { return r.names[key] != "" }

// text returns a key's value, or "", and pays for reading it.
func (r *Reader) text(key string) string {
	delete(r.unread, key)
	text := r.all[r.names[key]]
	r.Budget().Spend(translate.TextCost * len(text))
	return strings.TrimSpace(text)
}

// skip has keys count as read.
func (r *Reader) skip(start string) {
	maps.DeleteFunc(r.unread, func(key string, _ bool) bool { return strings.HasPrefix(key, start) })
}

func (r *Reader) describe(key string, err error) string {
	return fmt.Sprintf("%s is %.200q: %v", r.names[key], r.text(key), err)
}

func (r *Reader) fail(key string, err error) {
	if errors.Is(err, translate.ErrNotInInput) {
		r.Note("%s", r.describe(key, err))
	} else {
		r.FailObject("%s", r.describe(key, err))
	}
}

func (r *Reader) warn(key string, err error) {
	if errors.Is(err, translate.ErrNotInInput) {
		r.fail(key, err)
	} else {
		r.Warn("%s; until then it has no effect", r.describe(key, err))
	}
}

func (r *Reader) ignore(key string, err error) {
	r.Note("%s; until then it has no effect, as in ingress-nginx", r.describe(key, err))
}

// differ names a difference from ingress-nginx that is no mistake. Only a check of a move tells of it, and no Event.
func (r *Reader) differ(format string, values ...any) {
	if r.opts.ChecksMove() {
		r.Warn(format, values...)
	}
}

// Find implements translate.Texts.
func (r *Reader) Find(key string) (string, bool) { return r.text(key), r.has(key) }

func read[T any](r *Reader, key string, otherwise T, parse func(string) (T, error), report func(string, error)) T {
	return translate.Parse(r, key, otherwise, parse, report)
}

// isOn reads a switch that is off by default.
func (r *Reader) isOn(key string) bool { return read(r, key, false, parseBool, r.ignore) }

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, errors.New(`write "true" or "false"`)
	}
	return on, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	return int(n), nil
}

// oneOf returns a parser that takes some words, in any case.
func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(words, text) {
			return "", errors.New("write one of " + strings.Join(words, ", "))
		}
		return text, nil
	}
}

// listOf returns a parser of a list.
func listOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) ([]T, error) {
		items, err := translate.SplitList(text)
		parsed := make([]T, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			parsed[i], err = parse(items[i])
		}
		return parsed, err
	}
}

// objectNamed reads "namespace/name", or a name in the Ingress's own namespace.
func (r *Reader) objectNamed(text string) routes.Object {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return routes.Object{Namespace: namespace, Name: name}
	}
	return routes.Object{Namespace: r.source.Namespace, Name: text}
}

// lookUp finds an object, given as "name" or "namespace/name", in the Ingress's own namespace.
func lookUp[T any](r *Reader, text string, get func(routes.Object) *T) (*T, error) {
	name := r.objectNamed(text)
	if name.Namespace != r.source.Namespace {
		return nil, fmt.Errorf("it is in another namespace; copy it to %q", r.source.Namespace)
	}
	return find(r, name, get)
}

func find[T any](r *Reader, name routes.Object, get func(routes.Object) *T) (*T, error) {
	if object := get(name); object != nil {
		return object, nil
	}
	return nil, r.missing(reflect.TypeFor[T]().Name(), name)
}

// secretOf finds the Secret that a key names. A shared one can only have callers checked against it,
// since any other key would use its private key.
func (r *Reader) secretOf(key string) (*corev1.Secret, error) {
	name := r.objectNamed(r.text(key))
	switch {
	case name.Namespace == r.source.Namespace, key != "auth-secret" && key != "auth-tls-secret":
		return lookUp(r, r.text(key), r.others.Secret)
	case !r.opts.SharedSecrets.Has(name):
		return nil, fmt.Errorf("it is in another namespace; copy it to %q, or add it to --shared-secrets", r.source.Namespace)
	}
	return find(r, name, r.others.Secret)
}

func (r *Reader) missing(kind string, name routes.Object) error {
	if r.opts.Partial || r.opts.SecretsUnknown && !r.opts.Offline && kind != routes.KindService {
		return translate.ErrNotInInput
	}
	return fmt.Errorf("there is no %s %.200q, or the gateway may not read it; create it, or correct the name", kind, name)
}
