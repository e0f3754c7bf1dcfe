package translate

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A reader reads the settings of one route, and gathers what is wrong with them.
type reader struct {
	*annotations
	route  string
	faults []string
}

// lookup finds the route's own setting, else the object's default.
func (r *reader) lookup(key string) (s setting, text string, found bool) {
	for _, s = range []setting{{key, r.route}, {key, ""}} {
		if text, found = r.values[s]; found {
			break
		}
	}
	return s, text, found
}

func (r *reader) has(key string) bool {
	_, _, found := r.lookup(key)
	return found
}

func (r *reader) fail(s setting, value string, err error) {
	r.faults = append(r.faults, describe(s, value, err))
}

func describe(s setting, value string, err error) string {
	return fmt.Sprintf("%s is %.200q: %v", s, value, err)
}

// value parses a setting, giving the default if it is absent or wrong.
func value[T any](r *reader, key string, otherwise T, parse func(string) (T, error)) T {
	s, text, found := r.lookup(key)
	if !found {
		return otherwise
	}
	v, err := parse(text)
	if err != nil {
		r.fail(s, text, err)
		return otherwise
	}
	return v
}

// list parses a setting that is a list, giving the items that are right.
func list[T any](r *reader, key string, parse func(string) (T, error)) []T {
	s, _, _ := r.lookup(key)
	var parsed []T
	for _, item := range value(r, key, nil, splitList) {
		v, err := parse(item)
		if err != nil {
			r.fail(s, item, err)
			continue
		}
		parsed = append(parsed, v)
	}
	return parsed
}

func verbatim(text string) (string, error) { return text, nil }

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New(`write "true" or "false"`)
}

func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("write a duration such as 30s, 5m or 1h, or 0 for no limit")
	}
	return d, nil
}

func parseSize(text string) (int64, error) {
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
