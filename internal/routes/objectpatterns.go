package routes

import (
	"errors"
	"regexp"
	"slices"
)

// ObjectPatterns are names such as "ingress/users". One that ends in "*" matches any rest.
type ObjectPatterns []string

// Has reports whether one of them matches an object.
func (p ObjectPatterns) Has(name Object) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matchesPattern(pattern, name.String()) })
}

var objectPattern = regexp.MustCompile(`^(?:[-a-z0-9]+/[-.a-z0-9]+|[-a-z0-9]+/[-.a-z0-9]*\*|[-a-z0-9]*\*)$`)

// ParseObjectPattern reads one item of ObjectPatterns.
func ParseObjectPattern(text string) (string, error) {
	if !objectPattern.MatchString(text) {
		return "", errors.New("write NAMESPACE/NAME, or the start of that and a *, such as ingress/*")
	}
	return text, nil
}
