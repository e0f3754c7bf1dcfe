package translate

import (
	"slices"
	"sort"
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
	at = sort.Search(len(all), func(i int) bool {
		if all[i].Key == s.Key {
			return all[i].Route >= s.Route
		}
		return all[i].Key > s.Key
	})
	return at, at < len(all) && all[at].Setting == s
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
