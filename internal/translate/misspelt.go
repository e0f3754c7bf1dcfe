package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/gateway/gateway/internal/translate/guess"
)

// This file finds what a misspelt annotation was meant to be.

// misspeltCost is that of comparing a name with every known key.
const misspeltCost = 8 << 10

func unknownAnnotation(name, meant string) string {
	return fmt.Sprintf("%s is not a known annotation; did you mean %s?", name, meant)
}

// readMisspelt reports an unknown annotation. If it was meant as a host or a path, it
// still marks out what to refuse.
func (a *Annotations) readMisspelt(name string, all map[string]string) {
	if !a.Budget().Spend(misspeltCost) {
		a.Strange = true
		a.FailObject("%s is not a known annotation; remove it", name)
		return
	}
	written, text := settingOf(name), strings.TrimSpace(all[name])
	meant := Setting{Key: nearestKey(strings.ToLower(written.Key)), Route: written.Route}
	if isMeantForCard(strings.ToLower(written.Key), meant.Key) {
		a.Warn("%s", unknownAnnotation(name, meant.String()))
		return
	}
	near := isNear(strings.ToLower(written.Key), meant.Key)
	a.Strange = a.Strange || !near
	a.ObjectFaults = append(a.ObjectFaults, unknownAnnotation(name, meant.String()))
	if near {
		a.classify(unknownAnnotation(name, meant.String()), meant.Key)
	}
	_, alreadySet := all[meant.String()]
	switch {
	case near && slices.Contains(matchKeys, meant.Key):
		if !alreadySet {
			a.values = a.values.with(meant, text)
		}
	case guess.LooksLikePaths(text) && !strings.Contains(written.Key, "public"):
		stray := Setting{Key: StrayPaths, Route: written.Route}
		a.values = a.values.with(stray, a.Text(stray)+" "+text)
	}
}

// isMeantForCard reports whether the nearest key affects only the portal, and is surely the one that was meant.
func isMeantForCard(written, nearest string) bool {
	if !slices.Contains(cardKeys, nearest) || !isSlip(written, nearest) {
		return false
	}
	distance := levenshtein.ComputeDistance(written, nearest)
	return !slices.ContainsFunc(definedKeys, func(key string) bool {
		return key != nearest && levenshtein.ComputeDistance(written, key) <= distance
	})
}

// isStrayMatchKey reports whether a name would be one of matchKeys but for a slip in its prefix.
func isStrayMatchKey(name string) bool {
	prefix, _, _ := strings.Cut(name, "/")
	return !isOurs(name) && slices.Contains(matchKeys, settingOf(name).Key) && isNearPrefix(prefix+"/")
}

func isNearPrefix(prefix string) bool {
	return prefix == "gateway.io/" || isNear(prefix, annotationPrefix)
}

// strayRule returns the access rule that a name stands for if only its prefix is
// missing or misspelt, and otherwise "". To pass over one would let everyone in.
func strayRule(name string) string {
	for _, kind := range [...]string{"allow-", "deny-", "require-", "read-only-", "max-auth-"} {
		prefix, rest, found := strings.Cut(name, kind)
		key, _, _ := strings.Cut(rest, ".")
		if found && slices.Contains(definedKeys, kind+key) && (prefix == "" || isNearPrefix(prefix)) {
			return annotationPrefix + kind + rest
		}
	}
	return ""
}

// isNear reports whether one word could be a slip for the other.
func isNear(a, b string) bool { return levenshtein.ComputeDistance(a, b) <= 2 }

// isSlip is a stricter isNear. Two edits make another word of a short one, unless they only swap letters.
func isSlip(written, right string) bool {
	const shortWord = 5
	letters := func(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
	return isNear(written, right) && (len(right) > shortWord ||
		levenshtein.ComputeDistance(written, right) <= 1 || slices.Equal(letters(written), letters(right)))
}

func nearestKey(key string) string {
	return slices.MinFunc(definedKeys, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
}
