package reach

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/test/kit"
)

// combination says which of some expressions match a text.
func combination(expressions []*regexp.Regexp, text string) string {
	var matched []bool
	for _, e := range expressions {
		matched = append(matched, e.MatchString(text))
	}
	return fmt.Sprint(matched)
}

func TestThereIsAnExampleOfEachCombinationThatAnyPathHas(t *testing.T) {
	pieces := []string{"a", "b", "/", "A", ".", ".*", "[^/]+", "(a|b/)", "(?i:a)", `\b`, "$", "^/", `\.`, "b?", "(/|$)"}
	plain := regexp.MustCompile(plainPath)
	paths := []string{"/"}
	for i := 0; len(paths[i]) < 6; i++ {
		for _, letter := range "abA/." {
			paths = append(paths, paths[i]+string(letter))
		}
	}
	for _, path := range paths {
		kit.Equal(t, path+" is plain", plain.MatchString(path), urlpath.IsPlain(path))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !urlpath.IsPlain(path) })
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var texts []string
		var expressions []*regexp.Regexp
		for range 3 {
			text := ""
			for range 1 + random.IntN(4) {
				text += pieces[random.IntN(len(pieces))]
			}
			texts, expressions = append(texts, text), append(expressions, regexp.MustCompile(text))
		}
		found, isComplete := examples(plainPath, texts)
		kit.Equal(t, "complete", isComplete, true)
		covered := map[string]bool{}
		for _, example := range found {
			kit.Equal(t, example+" is plain", urlpath.IsPlain(example), true)
			covered[combination(expressions, example)] = true
		}
		for _, path := range paths {
			if !covered[combination(expressions, path)] {
				t.Fatalf("seed %d: %q has no example like %q among %q", seed, texts, path, found)
			}
		}
	}
}
