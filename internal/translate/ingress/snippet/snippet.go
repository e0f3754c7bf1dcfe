// Package snippet parses the syntax of nginx's configuration. It gives no directive a meaning.
package snippet

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// MaxBytes bounds a snippet.
	MaxBytes = 16 << 10
	maxDepth = 2 // an "if" in a "location"
	space    = " \t\r\n"
)

// A Directive is a name with arguments, and maybe a block.
type Directive struct {
	Line      int
	Name      string
	Arguments []string // with their quotes and escapes taken off
	IsBlock   bool
	Block     []Directive
}

// Parse reads a snippet. Its error names the line.
func Parse(text string) ([]Directive, error) {
	if len(text) > MaxBytes {
		return nil, errors.New("it is longer than 16 KiB; shorten it")
	}
	p := parser{text: text}
	directives, err := p.block(0)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line(), err)
	}
	return directives, nil
}

type parser struct {
	text string
	at   int
}

func (p *parser) line() int { return 1 + strings.Count(p.text[:p.at], "\n") }

// next passes over space and comments. It reports false at the end.
func (p *parser) next() (byte, bool) {
	for ; p.at < len(p.text); p.at++ {
		switch c := p.text[p.at]; {
		case c == '#':
			p.at += strings.IndexByte(p.text[p.at:]+"\n", '\n') - 1
		case strings.IndexByte(space, c) < 0:
			return c, true
		}
	}
	return 0, false
}

func (p *parser) block(depth int) ([]Directive, error) {
	var directives []Directive
	for {
		c, more := p.next()
		switch {
		case !more && depth > 0:
			return nil, errors.New(`a block is not closed; add "}"`)
		case !more:
			return directives, nil
		case c == '}' && depth > 0:
			p.at++
			return directives, nil
		case c == '}' || c == '{' || c == ';':
			return nil, fmt.Errorf("%q belongs to no directive; remove it", c)
		}
		d, err := p.directive(depth)
		if err != nil {
			return nil, err
		}
		directives = append(directives, d)
	}
}

func (p *parser) directive(depth int) (d Directive, err error) {
	d.Line = p.line()
	d.Name, err = p.word()
	for err == nil {
		switch c, more := p.next(); {
		case !more || c == '}':
			return d, errors.New(`a directive is not ended; add ";"`)
		case c == ';':
			p.at++
			return d, nil
		case c == '{' && depth == maxDepth:
			return d, errors.New("blocks are nested too deeply")
		case c == '{':
			p.at++
			d.IsBlock = true
			d.Block, err = p.block(depth + 1)
			return d, err
		}
		var argument string
		argument, err = p.word()
		d.Arguments = append(d.Arguments, argument)
	}
	return d, err
}

// unescaper leaves other backslashes in place, for regular expressions.
var unescaper = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (p *parser) word() (string, error) {
	ends, isQuoted := space+";{", p.text[p.at] == '"' || p.text[p.at] == '\''
	if isQuoted {
		ends = p.text[p.at : p.at+1]
		p.at++
	}
	start := p.at
	for p.at < len(p.text) && strings.IndexByte(ends, p.text[p.at]) < 0 {
		if p.text[p.at] == '\\' || strings.HasPrefix(p.text[p.at:], "${") {
			p.at++
		}
		p.at = min(p.at+1, len(p.text))
	}
	word := unescaper.Replace(p.text[start:p.at])
	if !isQuoted {
		return word, nil
	}
	if p.at == len(p.text) {
		p.at = start
		return "", errors.New("a quotation is not closed")
	}
	p.at++
	if p.at < len(p.text) && strings.IndexByte(space+";{)", p.text[p.at]) < 0 {
		return "", errors.New("a quotation needs a space after it")
	}
	return word, nil
}
