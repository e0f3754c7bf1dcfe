package translate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

const maxIconBytes = 32 << 10

// The keys that this file reads.
var (
	titleKey       = Define("title")
	DescriptionKey = Define("description")
	iconKey        = Define("icon")
)

var errNotAnIcon = errors.New("give an SVG image as it is, or in base64, gzipped or not")

// ReadCard reads how the portal shows a route. A mistake here only warns.
func ReadCard(r *Reader) *routes.Card {
	s, icon, _ := r.Lookup(iconKey)
	return r.Card(Value(r, titleKey, "", Verbatim), Value(r, DescriptionKey, "", Verbatim), s.String(), icon)
}

// Card returns a card, or nil if it would be empty.
func (a *Annotations) Card(title, description, iconKey, icon string) *routes.Card {
	card := routes.Card{Title: fmt.Sprintf("%.100s", title), Description: fmt.Sprintf("%.300s", description)}
	if icon != "" {
		var err error
		if card.Icon, err = parseIcon(icon); err != nil {
			a.Warn("%s is %.40q: %v", iconKey, icon, err)
		}
	}
	if card == (routes.Card{}) {
		return nil
	}
	return &card
}

// parseIcon returns a data: URL. Browsers run no script in an image shown from one.
func parseIcon(text string) (string, error) {
	const scheme = "data:image/svg+xml;base64,"
	var image io.Reader = strings.NewReader(text)
	if !strings.HasPrefix(text, "<") {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(strings.TrimPrefix(text, scheme)), ""))
		if err != nil {
			return "", errNotAnIcon
		}
		if image, err = gzip.NewReader(bytes.NewReader(decoded)); err != nil {
			image = bytes.NewReader(decoded)
		}
	}
	svg, err := io.ReadAll(io.LimitReader(image, maxIconBytes+1))
	if len(svg) > maxIconBytes {
		return "", errors.New("the image is larger than 32 KiB; use a smaller one")
	}
	var root struct {
		XMLName xml.Name `xml:"svg"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(svg))
	// Only the root's name matters, so any charset will do.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	if err != nil || decoder.Decode(&root) != nil {
		return "", errNotAnIcon
	}
	return scheme + base64.StdEncoding.EncodeToString(svg), nil
}
