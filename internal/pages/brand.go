package pages

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameLength = 60

var (
	//go:embed brand.css
	brandStyle string
	//go:embed brand.html
	bannerHTML   string
	bannerLayout = template.Must(template.New("banner").Parse(bannerHTML))
)

// A Look is what a company gives the pages. Each part may be left out.
type Look struct {
	Name    string
	Logo    Logo
	Color   *Color
	Support Contact
}

// A Brand writes pages with a Look. Its parts are made once, since error pages also go to floods.
type Brand struct {
	name        string
	support     Contact
	banner      []byte
	style       template.CSS
	styleSource string // for the Content-Security-Policy
}

// Unbranded, the nil Brand, writes pages as they are by default.
var Unbranded *Brand

// NewBrand returns the Brand of a Look.
func NewBrand(look Look) *Brand {
	style := brandStyle
	if look.Color != nil {
		style += look.Color.style()
	}
	return &Brand{
		name:        look.Name,
		support:     look.Support,
		banner:      []byte(Render(bannerLayout, look)),
		style:       template.CSS(style), //nolint:gosec // our own file, and numbers
		styleSource: " " + digest(style),
	}
}

// Signature returns the lines that end an answer in plain text. They may be none.
func (b *Brand) Signature() string {
	switch {
	case b == nil || b.name == "" && b.support == "":
		return ""
	case b.support == "":
		return b.name + "\n"
	case b.name == "":
		return fmt.Sprintf("Help: %s\n", b.support)
	}
	return fmt.Sprintf("Help from %s: %s\n", b.name, b.support)
}

// ParseName checks a company's name.
func ParseName(text string) (string, error) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) ||
		utf8.RuneCountInString(text) > maxNameLength {
		return "", fmt.Errorf("write one line of up to %d characters, in UTF-8", maxNameLength)
	}
	return text, nil
}
