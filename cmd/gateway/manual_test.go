package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/test/kit"
)

// find returns what the pattern's group matches in the repository's files, sorted.
func find(pattern, files string) (found []string) {
	for _, path := range kit.Must(filepath.Glob("../../" + files)) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(kit.ReadFile(path), -1) {
			found = append(found, match[1])
		}
	}
	slices.Sort(found)
	return found
}

func TestTheReferencesAreComplete(t *testing.T) {
	var flags []string
	commands := newParser().Model.Children
	for _, flag := range commands[slices.IndexFunc(commands, func(c *kong.Node) bool { return c.Name == "serve" })].Flags {
		flags = append(flags, flag.Name)
		if flag.Default != "" {
			kit.Contains(t, kit.ReadFile("../../docs/flags.md"), "`--"+flag.Name+"` | `"+flag.Default+"`")
		}
	}
	for _, command := range commands {
		kit.Contains(t, kit.ReadFile("../../docs/flags.md"), "`gateway "+command.Name)
	}
	for kind, lists := range map[string][2][]string{
		"flags":       {flags, find("(?m)^\\| `--([a-z-]+)", "docs/flags.md")},
		"annotations": {translate.Keys(), find("(?m)^\\| `gateway/([a-z-]+)`", "docs/annotations.md")},
		"metrics": {
			find(`"(gateway_\w+)"`, "internal/metrics/*.go"),
			find("(?m)^\\| `(gateway_\\w+)`", "docs/operations.md"),
		},
	} {
		slices.Sort(lists[0])
		if len(lists[0]) == 0 || !slices.Equal(lists[0], lists[1]) {
			t.Errorf("the %s are\n%v\nbut the manual has\n%v", kind, lists[0], lists[1])
		}
	}
}

func hasHeading(page, anchor string) bool {
	dashed := strings.ReplaceAll(strings.ToLower(kit.ReadFile(page)), " ", "-")
	return strings.Contains(dashed, "#-"+anchor+"\n")
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range slices.Concat(kit.Must(filepath.Glob("../../*.md")), kit.Must(filepath.Glob("../../docs/*.md"))) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)#?([^):]*)\)`).FindAllStringSubmatch(kit.ReadFile(page), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !hasHeading(target, link[2]) {
				t.Errorf("%s: %s has no heading %q", page, link[1], link[2])
			}
		}
	}
}
