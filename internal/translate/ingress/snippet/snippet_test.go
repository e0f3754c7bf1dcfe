package snippet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"a b;":                         `[{1 a [b] false []}]`,
		"\r\n# x;\r\na 'b;' \"\\\"\";": `[{3 a [b; "] false []}]`,
		`a ${b}c \.d#e;`:               `[{1 a [${b}c \.d#e] false []}]`,
		"if ($a = \"b\"){\nc;}":        `[{1 if [($a = b )] true [{2 c [] false []}]}]`,
		"a;\nb":                        `line 2: a directive is not ended; add ";"`,
		"a;\nb 'c;\n":                  "line 2: a quotation is not closed",
		"a { b;":                       `line 1: a block is not closed; add "}"`,
		"a; }":                         `line 1: '}' belongs to no directive; remove it`,
		"a { b { c { } } }":            "line 1: blocks are nested too deeply",
		strings.Repeat("a;", 9000):     "it is longer than 16 KiB; shorten it",
	} {
		directives, err := Parse(text)
		got := fmt.Sprint(directives)
		if err != nil {
			got = err.Error()
		}
		kit.Equal(t, fmt.Sprintf("%.40q", text), got, want)
	}
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// written gives directives back as text, with every word quoted.
func written(directives []Directive) (text string) {
	for _, d := range directives {
		for _, word := range append([]string{d.Name}, d.Arguments...) {
			text += `"` + quoter.Replace(word) + `" `
		}
		if d.IsBlock {
			text += "{" + written(d.Block) + "}"
		} else {
			text += ";"
		}
	}
	return text
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a b;", `if ($a ~* "^(b|c)\.d") { return 403 '${e}'; } # f`, `a \`,
		"location / {a{b;}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		directives, err := Parse(text)
		if err != nil || len(written(directives)) > MaxBytes {
			return
		}
		again, err := Parse(written(directives))
		if err != nil || written(again) != written(directives) {
			t.Fatalf("%q reads as %s, and that as %s: %v", text, written(directives), written(again), err)
		}
	})
}
