package pages

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"html/template"
	"io"
	"net/http"
)

// MaxLogoBytes is small, since the logo is inside every page, and anyone can ask for those.
const MaxLogoBytes = 16 << 10

// SVGScheme begins the data: URL of an SVG image.
const SVGScheme = "data:image/svg+xml;base64,"

// A Logo is the data: URL of an image.
type Logo string

// URL returns it for an img, where no script runs and nothing is fetched.
func (l Logo) URL() template.URL { return template.URL(l) } //nolint:gosec // made by ParseLogo

// ParseLogo tells an image's type by its content.
func ParseLogo(image []byte) (Logo, error) {
	if len(image) > MaxLogoBytes {
		return "", errors.New("the image is larger than 16 KiB; use an SVG, or scale it down to a height of 72 pixels")
	}
	switch kind := http.DetectContentType(image); kind {
	case "image/png", "image/jpeg", "image/webp":
		return Logo("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(image)), nil
	}
	if url, isSVG := SVGURL(image); isSVG {
		return Logo(url), nil
	}
	return "", errors.New("it is not a PNG, JPEG, WebP or SVG image; save it as one of those, an SVG in UTF-8")
}

// SVGURL returns the data: URL of an SVG image, and false for anything else.
func SVGURL(svg []byte) (string, bool) {
	var root struct {
		XMLName xml.Name `xml:"svg"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(svg))
	// Only the root's name matters, so any charset will do.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	// Illustrator declares entities of its own, which only a lenient decoder passes over.
	decoder.Strict = !bytes.Contains(svg, []byte("<!ENTITY"))
	if decoder.Decode(&root) != nil {
		return "", false
	}
	if root.XMLName.Space == "" { // as when it is copied out of a web page; alone, it needs one
		svg = bytes.Replace(svg, []byte("<svg"), []byte(`<svg xmlns="http://www.w3.org/2000/svg"`), 1)
	}
	return SVGScheme + base64.StdEncoding.EncodeToString(svg), true
}
