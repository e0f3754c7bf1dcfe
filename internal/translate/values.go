package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A Reader reads the settings of one route, and gathers what is wrong with them.
type Reader struct {
	*Annotations
	Route       string // empty for the route with no name
	RouteFaults []string
}

// Reader returns a reader of one route's settings.
func (a *Annotations) Reader(route string) *Reader { return &Reader{Annotations: a, Route: route} }

// FailRoute notes a mistake that breaks this route alone.
func (r *Reader) FailRoute(format string, values ...any) {
	r.addMessage(&r.RouteFaults, format, values...)
}

// Lookup finds the route's own setting, else the object's default, and pays for reading it.
func (r *Reader) Lookup(key string) (s Setting, text string, found bool) {
	s, text, found = r.find(key)
	r.Budget().Spend(TextCost * len(text))
	return s, text, found
}

func (r *Reader) find(key string) (s Setting, text string, found bool) {
	s = Setting{key, r.Route}
	text, found = r.values.get(s)
	if !found && r.Route != "" {
		s.Route = ""
		text, found = r.values.get(s)
	}
	return s, text, found
}

// Has reports whether the route or the object sets the key.
func (r *Reader) Has(key string) bool {
	_, _, found := r.find(key)
	return found
}

// Fail notes a bad value, which breaks the route.
func (r *Reader) Fail(s Setting, value string, err error) {
	r.FailRoute(mistakeFormat, s, value, err)
	if !r.Budget().IsSpent() {
		r.classify(Describe(s, value, err), s.Key)
	}
}

const mistakeFormat = "%s is %.200q: %v"

// Describe words a mistake in a setting.
func Describe(s Setting, value string, err error) string {
	return fmt.Sprintf(mistakeFormat, s, value, err)
}

// Texts are the annotations of one family, by key.
type Texts interface {
	Find(key string) (text string, found bool)
}

// Parse reads an annotation. It gives the default for one that is absent, and for one that is wrong, which it reports.
func Parse[T any](from Texts, key string, otherwise T, parse func(string) (T, error), report func(string, error)) T {
	text, found := from.Find(key)
	if !found {
		return otherwise
	}
	value, err := parse(text)
	if err != nil {
		report(key, err)
		return otherwise
	}
	return value
}

// Find implements Texts.
func (r *Reader) Find(key string) (string, bool) {
	_, text, found := r.Lookup(key)
	return text, found
}

// Value is Parse for a gateway/ annotation, where a mistake breaks the route.
func Value[T any](r *Reader, key string, otherwise T, parse func(string) (T, error)) T {
	return Parse(r, key, otherwise, parse, func(key string, err error) {
		s, text, _ := r.Lookup(key)
		r.Fail(s, text, err)
	})
}

// List parses a setting that is a list, giving the items that are right.
func List[T any](r *Reader, key string, parse func(string) (T, error)) []T {
	s, _, _ := r.Lookup(key)
	var parsed []T
	for _, item := range Value(r, key, nil, SplitList) {
		v, err := parse(item)
		if err != nil {
			r.Fail(s, item, err)
			continue
		}
		parsed = append(parsed, v)
	}
	return parsed
}

// Verbatim takes any text.
func Verbatim(text string) (string, error) { return text, nil }

// ParseBool reads true or false, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New(`write "true" or "false"`)
}

// ParseDuration reads a duration, where a bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil && strings.Contains(text, "d") {
		return 0, errors.New("write a duration such as 30s, 5m or 1h; the largest unit is h, so a week is 168h")
	}
	if err != nil || d < 0 {
		return 0, errors.New("write a duration such as 30s, 5m or 1h, or 0 for no limit")
	}
	return d, nil
}

// ParseSize reads a quantity of bytes.
func ParseSize(text string) (int64, error) {
	// In a quantity "m" is a thousandth, where nginx's users mean megabytes.
	// An exponent can take the parser minutes.
	text = strings.ReplaceAll(text, " ", "")
	if !strings.ContainsAny(text, "meEnu") {
		q, err := resource.ParseQuantity(text)
		if err == nil && q.Sign() >= 0 && q.CmpInt64(math.MaxInt64) < 0 {
			return q.Value(), nil
		}
	}
	return 0, errors.New("write a quantity such as 512Ki, 50Mi or 2Gi, or 0 for no limit")
}

// Pair returns a reader of two keys alone: the route's own if it sets either,
// else the object's defaults. It reports whether either is set.
func (r *Reader) Pair(a, b string) (*Reader, bool) {
	own := r.Apart()
	for _, route := range []string{r.Route, ""} {
		for _, s := range []Setting{{a, route}, {b, route}} {
			if text, found := r.values.get(s); found {
				own.values = own.values.with(s, text)
			}
		}
		if len(own.values) > 0 {
			break
		}
	}
	return own.Reader(r.Route), len(own.values) > 0
}

// SplitList reads a JSON array, or items separated by commas or line breaks.
func SplitList(text string) ([]string, error) {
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
