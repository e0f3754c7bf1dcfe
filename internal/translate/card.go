package translate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
)

const maxIconBytes = 32 << 10

// The keys that this file reads.
var (
	titleKey       = Define("title")
	DescriptionKey = Define("description")
	iconKey        = Define("icon")
	portalKey      = Define("portal")
	contactKey     = Define("contact")
)

// cardKeys affect only the portal and the gateway's other pages.
var cardKeys = []string{titleKey, DescriptionKey, iconKey, portalKey, contactKey}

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

// Card completes a card with an icon, gateway/portal and gateway/contact. It returns nil if that leaves it empty.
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
	if s, text, found := r.Lookup(contactKey); found {
		contact, err := pages.ParseContact(text)
		if err != nil {
			r.Warn("%s", Describe(s, text, err))
		}
		card.Contact = string(contact)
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
	var image io.Reader = strings.NewReader(text)
	if !strings.HasPrefix(text, "<") {
		encoded := strings.Join(strings.Fields(strings.TrimPrefix(text, pages.SVGScheme)), "")
		decoded, err := base64.StdEncoding.DecodeString(encoded)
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
	url, isSVG := pages.SVGURL(svg)
	if err != nil || !isSVG {
		return "", errNotAnIcon
	}
	return url, nil
}
