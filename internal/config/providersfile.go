package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/gateway/gateway/internal/livefile"
)

// This file reads the YAML of --providers. No error may quote a value, which could be a secret.

// maxTypos is how many letters of a key may be wrong, if it is still to be taken for a misspelling.
const maxTypos = 2

// readEntries returns the items of the file's list. A file may have several lists, as documents.
func readEntries(path string) (entries []*yaml.Node, err error) {
	text, err := livefile.ReadText(path, maxProvidersBytes)
	if err != nil {
		return nil, err
	}
	decoder, hasList := yaml.NewDecoder(strings.NewReader(text)), false
	lines := strings.Split(text, "\n")
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && !hasList: // as while it is being written
			return nil, errors.New("it is empty; for no further provider, write []")
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, explainSyntax(err, text)
		}
		root := document.Content[0]
		if root.Kind != yaml.SequenceNode && root.Tag != "!!null" {
			return nil, fmt.Errorf("line %d: write a list, in which each provider begins with '- name:'", root.Line)
		}
		if err := findStraySecret(root, "", lines); err != nil {
			return nil, err
		}
		entries, hasList = append(entries, root.Content...), hasList || root.Kind == yaml.SequenceNode
		if len(entries) > maxProviders {
			return nil, fmt.Errorf("it has more than %d providers", maxProviders)
		}
	}
}

// explainSyntax words an error of the parser, which leaves out some lines, and quotes the name of an alias.
func explainSyntax(err error, text string) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if alias, isAlias := strings.CutPrefix(message, "unknown anchor '"); isAlias {
		before, _, _ := strings.Cut(text, "*"+strings.TrimSuffix(alias, "' referenced"))
		return fmt.Errorf("line %d: a value begins with *; put it in quotes", strings.Count(before, "\n")+1)
	}
	if !strings.HasPrefix(message, "line ") {
		message = fmt.Sprintf("line %d: %s", firstOddLine(text), message)
	}
	// The parser often names the line before the mistake.
	return fmt.Errorf("%s; in that line or the next, write UTF-8 that is indented with spaces, "+
		"with a space after each colon, and with quotes around a value that has punctuation", message)
}

// firstOddLine finds where the parser has failed without naming a line: at a byte that is no text, else in line 1.
func firstOddLine(text string) int {
	isOdd := func(c rune) bool { return c == utf8.RuneError || unicode.IsControl(c) && !unicode.IsSpace(c) }
	at := strings.IndexFunc(text, isOdd)
	return strings.Count(text[:max(at, 0)], "\n") + 1
}

func decodeEntry(node *yaml.Node, e *entry) error {
	// The library goes first, since it refuses merges that loop or multiply. Its messages can quote values.
	err := node.Decode(e)
	if _, isOfType := errors.AsType[*yaml.TypeError](err); err != nil && !isOfType {
		return fmt.Errorf("line %d: this provider has a tag or a merge that cannot be read; "+
			"if a value begins with !, put quotes around it", node.Line)
	}
	if mistake := checkKeys(node, reflect.TypeFor[entry](), map[*yaml.Node]bool{}); mistake != nil || err == nil {
		return mistake
	}
	return fmt.Errorf("line %d: this provider cannot be read; write each key once, as plain text", node.Line)
}

// checkKeys refuses a key that a struct does not have, since a misspelt one could leave out a rule.
func checkKeys(node *yaml.Node, of reflect.Type, merged map[*yaml.Node]bool) error {
	node = cmp.Or(node.Alias, node)
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: write keys with their values, such as %s: …", node.Line, of.Field(0).Tag.Get("yaml"))
	}
	var known, seen []string
	for field := range of.Fields() {
		known = append(known, field.Tag.Get("yaml"))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		var err error
		switch key, at := pair[0], slices.Index(known, pair[0].Value); {
		case key.Tag == "!!merge":
			err = checkMerged(pair[1], of, merged)
		case at < 0:
			err = explainUnknown(key, known)
		case slices.Contains(seen, key.Value):
			err = fmt.Errorf("line %d: %s is there twice; remove one", key.Line, key.Value)
		case of.Field(at).Type.Kind() == reflect.Struct:
			err = checkKeys(pair[1], of.Field(at).Type, merged)
		default:
			err = checkValue(key, pair[1], of.Field(at).Type)
		}
		if err != nil {
			return err
		}
		seen = append(seen, pair[0].Value)
	}
	return nil
}

// checkMerged checks the one or more maps of a << key, each only once.
func checkMerged(value *yaml.Node, of reflect.Type, merged map[*yaml.Node]bool) error {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if merged[source] {
			continue
		}
		merged[source] = true
		if err := checkKeys(source, of, merged); err != nil {
			return err
		}
	}
	return nil
}

// explainUnknown quotes a key only if it is nearly a known one. After a slip in the punctuation, it can hold a secret.
func explainUnknown(key *yaml.Node, known []string) error {
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(key.Value))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= maxTypos && !strings.ContainsAny(key.Value, "=: ") {
		return fmt.Errorf("line %d: %q is not a known key; did you mean %s?", key.Line, key.Value, nearest)
	}
	return fmt.Errorf("line %d: the key in column %d is not known; the keys are %s",
		key.Line, key.Column, strings.Join(known, ", "))
}

var wantedKinds = map[reflect.Kind]string{
	reflect.String: "one text; put quotes around one that has punctuation",
	reflect.Bool:   "true or false, with no quotes",
	reflect.Slice:  "a list, such as [a, b]",
	reflect.Map:    "keys with their values, such as {prompt: consent}",
}

func checkValue(key, value *yaml.Node, of reflect.Type) error {
	if value.Decode(reflect.New(of).Interface()) != nil {
		return fmt.Errorf("line %d: %s takes %s", key.Line, key.Value, wantedKinds[of.Kind()])
	}
	// YAML takes such a secret for a comment, an anchor or a tag, and the client would silently become a public one.
	isQuoted := value.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	if key.Value == "clientSecret" && (value.Value == "" && !isQuoted || value.Style&yaml.TaggedStyle != 0) {
		return fmt.Errorf("line %d: clientSecret is empty, or begins with #, & or !; put it in quotes, or remove the key",
			key.Line)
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
