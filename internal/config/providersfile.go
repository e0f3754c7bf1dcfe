package config

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/internal/livefile"
)

// This file reads the YAML of --providers. No error may quote a value, which could be a secret.

// readEntries returns the items of the file's list. A file may have several lists, as documents.
func readEntries(path string) (entries []*yaml.Node, err error) {
	text, err := livefile.ReadText(path, maxProvidersBytes)
	if err != nil {
		return nil, err
	}
	decoder, hasList := yaml.NewDecoder(strings.NewReader(text)), false
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && !hasList: // as while it is being written
			return nil, errors.New("it is empty; for no further provider, write []")
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, fmt.Errorf("%s; write YAML that is indented with spaces", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		root := document.Content[0]
		if root.Kind != yaml.SequenceNode && root.Tag != "!!null" {
			return nil, fmt.Errorf("line %d: write a list, in which each provider begins with '- name:'", root.Line)
		}
		entries, hasList = append(entries, root.Content...), hasList || root.Kind == yaml.SequenceNode
		if len(entries) > maxProviders {
			return nil, fmt.Errorf("it has more than %d providers", maxProviders)
		}
	}
}

func decodeEntry(node *yaml.Node, e *entry) error {
	if err := checkKeys(node, reflect.TypeFor[entry]()); err != nil {
		return err
	}
	if err := node.Decode(e); err != nil {
		message := strings.TrimSpace(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:"))
		line, _, _ := strings.Cut(message, ":")
		if strings.Contains(message, "already defined") {
			return errors.New(message)
		}
		return fmt.Errorf("%s: the value is of the wrong kind; see the manual for which keys take a list, a map, or true or false", line)
	}
	return nil
}

// checkKeys refuses a key that a struct does not have, since a misspelt one could leave out a rule.
func checkKeys(node *yaml.Node, of reflect.Type) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: write keys with their values, such as %s: …", node.Line, of.Field(0).Tag.Get("yaml"))
	}
	var known []string
	for field := range of.Fields() {
		known = append(known, field.Tag.Get("yaml"))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, at := pair[0], slices.Index(known, pair[0].Value)
		switch {
		case key.Tag == "!!merge":
		case at < 0:
			distance := func(name string) int {
				return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(key.Value))
			}
			nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
			written, _, _ := strings.Cut(key.Value, ":") // with no space after the colon, the value is in the key
			return fmt.Errorf("line %d: %.40q is not a known key; did you mean %s?", key.Line, written, nearest)
		case of.Field(at).Type.Kind() == reflect.Struct:
			if err := checkKeys(pair[1], of.Field(at).Type); err != nil {
				return err
			}
		}
	}
	return nil
}

func linesOf(entry *yaml.Node) map[string]int {
	lines := map[string]int{"": entry.Line}
	for pair := range slices.Chunk(entry.Content, 2) {
		lines[pair[0].Value] = pair[0].Line
	}
	return lines
}
