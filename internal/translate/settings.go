package translate

import (
	"slices"
	"strings"
)

// A Setting is one annotation: gateway/<key> or gateway/<key>.<route>.
type Setting struct{ Key, Route string }

func (s Setting) String() string {
	if s.Route == "" {
		return annotationPrefix + s.Key
	}
	return annotationPrefix + s.Key + "." + s.Route
}

func settingOf(name string) (s Setting) {
	_, rest, _ := strings.Cut(name, "/")
	s.Key, s.Route, _ = strings.Cut(rest, ".")
	return s
}

// settings are ordered by key and route. Most objects have two or three and are asked
// for every known key, which a map would have to hash.
type settings []settingValue

type settingValue struct {
	Setting
	text string
}

func (all settings) find(s Setting) (at int, found bool) {
	return slices.BinarySearchFunc(all, s, func(v settingValue, s Setting) int {
		if order := strings.Compare(v.Key, s.Key); order != 0 {
			return order
		}
		return strings.Compare(v.Route, s.Route)
	})
}

func (all settings) get(s Setting) (text string, found bool) {
	if at, found := all.find(s); found {
		return all[at].text, true
	}
	return "", false
}

func (all settings) with(s Setting, text string) settings {
	at, found := all.find(s)
	if !found {
		return slices.Insert(all, at, settingValue{s, text})
	}
	all[at].text = text
	return all
}
