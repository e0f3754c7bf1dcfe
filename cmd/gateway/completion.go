package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"
)

type completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish. Load it with: source <(gateway completion bash)"`
}

func (c *completion) Run(command *kong.Context, out io.Writer) error {
	var script strings.Builder
	if c.Shell == "fish" {
		eachCommand(command.Model.Node, func(node *kong.Node, words []string) {
			condition := "__fish_use_subcommand"
			if node.Parent != nil {
				condition = "__fish_seen_subcommand_from " + node.Name
			}
			fmt.Fprintf(&script, "complete -c gateway -n '%s' -a '%s'\n", condition, strings.Join(words, " "))
		})
	} else {
		if c.Shell == "zsh" {
			script.WriteString("autoload -U +X bashcompinit && bashcompinit\n")
		}
		script.WriteString("_gateway() {\n  local words\n  case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n")
		eachCommand(command.Model.Node, func(node *kong.Node, words []string) {
			fmt.Fprintf(&script, "  %q*) words=%q ;;\n", node.Path()+" ", strings.Join(words, " "))
		})
		script.WriteString("  esac\n" +
			"  COMPREPLY=($(compgen -W \"$words\" -- \"${COMP_WORDS[COMP_CWORD]}\"))\n" +
			"}\n" +
			"complete -o default -F _gateway gateway\n")
	}
	_, err := io.WriteString(out, script.String())
	return err
}

// eachCommand visits the commands, deepest first, with the words that may follow each.
func eachCommand(node *kong.Node, visit func(node *kong.Node, words []string)) {
	var words []string
	for _, child := range node.Children {
		eachCommand(child, visit)
		words = append(words, child.Name)
	}
	for _, flag := range node.Flags {
		words = append(words, "--"+flag.Name)
	}
	visit(node, words)
}
