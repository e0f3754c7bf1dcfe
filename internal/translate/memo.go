package translate

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/routes"
)

// A Memo keeps what has been parsed from the objects that many others may name, such as a Secret's CA bundle.
// They all share that, so it may not be changed. A nil Memo keeps nothing.
type Memo struct{ forms map[memoKey][]memoForm }

type memoKey struct {
	kind string
	name routes.Object
}

// A memoForm is one of the things that an object is parsed to.
type memoForm struct {
	name  string
	value any
}

// NewMemo returns an empty one.
func NewMemo() *Memo { return &Memo{map[memoKey][]memoForm{}} }

// Forget must be called for each object that changes.
func (m *Memo) Forget(kind string, name routes.Object) { delete(m.forms, memoKey{kind, name}) }

// Remember returns what parse returned for a form of an object, and calls it only the first time.
// The result must depend on that object alone, and parse may look up no other.
func Remember[V any](m *Memo, kind string, name routes.Object, form string, parse func() V) V {
	if m == nil {
		return parse()
	}
	key := memoKey{kind, name}
	for _, known := range m.forms[key] {
		if known.name == form {
			return known.value.(V)
		}
	}
	value := parse()
	m.forms[key] = append(m.forms[key], memoForm{form, value})
	return value
}

// ParseOnce is Remember for an object at hand, and a parser that can fail.
func ParseOnce[V any](m *Memo, object metav1.Object, form string, parse func() (V, error)) (V, error) {
	type result struct {
		value V
		err   error
	}
	name := routes.Object{Namespace: object.GetNamespace(), Name: object.GetName()}
	parsed := Remember(m, reflect.TypeOf(object).Elem().Name(), name, form, func() (r result) {
		r.value, r.err = parse()
		return r
	})
	return parsed.value, parsed.err
}
