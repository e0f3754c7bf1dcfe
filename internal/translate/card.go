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
	"unicode/utf8"

	"github.com/gateway/gateway/internal/routes"
)

const maxIconBytes = 32 << 10

// The keys that this file reads.
var (
	titleKey       = Define("title")
	DescriptionKey = Define("description")
	iconKey        = Define("icon")
	portalKey      = Define("portal")
)

// cardKeys affect only the portal.
var cardKeys = []string{titleKey, DescriptionKey, iconKey, portalKey}

var errNotAnIcon = errors.New("give an SVG image as it is, or in base64, gzipped or not")

// ReadCard reads how the portal shows a route. A mistake here only warns.
func ReadCard(r *Reader) *routes.Card {
	titleSetting, title, _ := r.Lookup(titleKey)
	card := routes.Card{Title: title, Description: Value(r, DescriptionKey, "", Verbatim)}
	if titleSetting.Route != "" || isTunnelByName(r) {
		card.Listing = routes.Listed
	}
	s, icon, _ := r.Lookup(iconKey)
	return r.Card(card, s.String(), icon)
}

// Card completes a card with an icon and with gateway/portal. It returns nil if that leaves it empty.
func (r *Reader) Card(card routes.Card, iconKey, icon string) *routes.Card {
	card.Title, card.Description = shorten(card.Title, 100), shorten(card.Description, 300)
	if s, text, found := r.Lookup(portalKey); found {
		switch listed, err := ParseBool(text); {
		case err != nil:
			r.Warn("%s", Describe(s, text, err))
		case !listed:
			card.Listing = routes.Unlisted
		case s.Route != "":
			card.Listing = routes.Listed
		}
	}
	if icon != "" {
		r.Budget().Spend(len(icon))
		var err error
		if card.Icon, err = parseIcon(icon); err != nil {
			r.Warn("%s is %.40q: %v", iconKey, icon, err)
			r.Budget().Spend(maxIconBytes)
		}
		r.Budget().Spend(2 * len(card.Icon)) // which may have been compressed
	}
	if card == (routes.Card{}) {
		return nil
	}
	return &card
}

// shorten cuts a text to so many characters, between words if it has any.
func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	cut := fmt.Sprintf("%.*s", limit, text)
	if space := strings.LastIndexByte(cut, ' '); space > len(cut)/2 {
		cut = cut[:space]
	}
	return cut + "…"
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
	if root.XMLName.Space == "" { // as when it is copied out of a web page; alone, it needs one
		svg = bytes.Replace(svg, []byte("<svg"), []byte(`<svg xmlns="http://www.w3.org/2000/svg"`), 1)
	}
	return scheme + base64.StdEncoding.EncodeToString(svg), nil
}
