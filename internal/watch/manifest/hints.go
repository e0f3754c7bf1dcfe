package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file finds the mistakes that a person cannot see, or that would pass in silence.

type annotated struct {
	Metadata struct{ Annotations map[string]yaml.Node }
}

func (a annotated) hasOurs() bool {
	for name := range a.Metadata.Annotations {
		if strings.HasPrefix(name, "gateway/") {
			return true
		}
	}
	return false
}

// noteIfStray looks at an object that is not read, and at its template for pods.
func (f *File) noteIfStray(kind string, node *yaml.Node) {
	var object annotated
	var workload struct{ Spec struct{ Template annotated } }
	// A kind that is not ours may have any shape.
	_, _ = node.Decode(&object), node.Decode(&workload)
	if object.hasOurs() || workload.Spec.Template.hasOurs() {
		f.Strays = append(f.Strays, kind+" "+f.nameOf(node))
	}
}

// noteIfRouting looks at an object that is not read.
func (f *File) noteIfRouting(group, kind string, node *yaml.Node) {
	if isForRouting(group, kind) {
		f.ForeignRoutes = append(f.ForeignRoutes, strings.TrimSpace(kind+" "+f.nameOf(node)))
	}
}

// fenceAdvice explains a file that was copied out of Markdown. An indented fence may be part of a value.
func fenceAdvice(text string) string {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			return fmt.Sprintf("; line %d is a Markdown fence; keep only what is between the fences", number)
		}
	}
	return ""
}

var (
	tabError = regexp.MustCompile(`^(?:line (\d+): )?found (?:character that cannot start any token|a tab character)`)
	// It stops at the key, since the value may be a secret.
	tabbedLine = regexp.MustCompile(`^[ -]*\t[\t -]*(?:[\w./-]{1,80}:)?`)
)

// tabAdvice shows the line that the parser's message is about, if a tab is the cause.
// That message may name an earlier line.
func tabAdvice(message, text string) string {
	found := tabError.FindStringSubmatch(message)
	if found == nil {
		return ""
	}
	first, _ := strconv.Atoi(found[1]) // zero if it names none
	number := 0
	for line := range strings.Lines(text) {
		number++
		if start := tabbedLine.FindString(line); start != "" && number >= first {
			return fmt.Sprintf("; line %d begins %.100q, where \\t is a tab; indent with spaces", number, start)
		}
	}
	return ""
}

// Unread says what in the file seems meant for the gateway, but is not read.
func (f *File) Unread() (notes []string) {
	if f.NeedsGatewayAPI {
		notes = append(notes, "its objects of Gateway API are not read; add --gateway-api")
	}
	for _, object := range f.ForeignRoutes {
		notes = append(notes, object+": this kind is not read, so the gateway has none of its routes or guards")
	}
	for _, object := range f.Strays {
		notes = append(notes, object+": gateway/ annotations have no effect on this kind; put them on its Service")
	}
	return notes
}

// UnreadFolders returns the folders in the paths that are not among them.
// Hidden ones, as a kubelet makes, do not count.
func UnreadFolders(paths []string) (folders []string) {
	for _, path := range paths {
		entries, _ := os.ReadDir(path) // List reports a failure
		for _, entry := range entries {
			name := filepath.Join(path, entry.Name())
			isGiven := slices.ContainsFunc(paths, func(given string) bool { return filepath.Clean(given) == name })
			if info, err := os.Stat(name); err == nil && info.IsDir() && !isGiven && entry.Name()[0] != '.' {
				folders = append(folders, name)
			}
		}
	}
	return folders
}
