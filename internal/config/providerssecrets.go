package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file finds a secret that has slipped into another value of --providers. YAML joins a line that is indented
// too far to the value above it, which an error may quote, or a browser be sent.

var (
	secretKey      = regexp.MustCompile(`(?i)client.?secret`)
	labelledSecret = regexp.MustCompile(`(?i)client.?secret["']?[\s=:]+\S`)
)

// wrappingKeys have values with spaces, which a person or a program may wrap. No error quotes them.
var wrappingKeys = []string{"title", "scopes", "groups", "users", "audiences", "groupsClaim", "keepClaims"}

// findStraySecret is given a node, the key that it is under, and the lines of the file.
func findStraySecret(node *yaml.Node, key string, lines []string) error {
	if node.Kind == yaml.ScalarNode {
		return checkScalar(node, key, lines)
	}
	for i, child := range node.Content {
		under := key
		switch {
		case node.Kind != yaml.MappingNode:
		case i%2 == 1:
			under = node.Content[i-1].Value
		case key == "authParams" && secretKey.MatchString(child.Value):
			return fmt.Errorf("line %d: authParams has a client secret, which browsers would see; "+
				"write it as 'clientSecret: …', in line with clientID", child.Line)
		default:
			continue
		}
		if err := findStraySecret(child, under, lines); err != nil {
			return err
		}
	}
	return nil
}

func checkScalar(node *yaml.Node, key string, lines []string) error {
	if key == "clientSecret" {
		return nil
	}
	if labelledSecret.MatchString(node.Value) {
		return fmt.Errorf("line %d: the value that begins here has a client secret in it; "+
			"write that on its own line as 'clientSecret: …', in line with clientID", node.Line)
	}
	text := strings.TrimSpace(node.Value)
	isQuoted := node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	if isQuoted || !strings.ContainsAny(text, " \n") || slices.Contains(wrappingKeys, key) {
		return nil
	}
	if node.Line > len(lines) || !strings.Contains(lines[node.Line-1], text) {
		return fmt.Errorf("line %d: the value that begins here runs on into another line; "+
			"write each value on one line, and each key in line with the one above, with a colon and a space", node.Line)
	}
	return nil
}
