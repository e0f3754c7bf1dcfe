package pages

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"html/template"
	"image/jpeg"
	"image/png"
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
	var err error
	kind := http.DetectContentType(image)
	switch kind {
	case "image/png":
		_, err = png.Decode(bytes.NewReader(image))
	case "image/jpeg":
		_, err = jpeg.Decode(bytes.NewReader(image))
	case "image/webp":
		err = checkWebPLength(image)
	default:
		if url, isSVG := SVGURL(image); isSVG {
			return Logo(url), nil
		}
		return "", errors.New("it is not a PNG, JPEG, WebP or SVG image; save it as one of those, an SVG in UTF-8")
	}
	if err != nil {
		return "", fmt.Errorf("the image is cut short or damaged (%w); copy or export it again", err)
	}
	return Logo("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(image)), nil
}

// checkWebPLength holds a file to the length in its RIFF header. Go's WebP decoder would refuse a sound animation.
func checkWebPLength(image []byte) error {
	const headerBytes = 8
	if int64(binary.LittleEndian.Uint32(image[4:])) > int64(len(image)-headerBytes) {
		return io.ErrUnexpectedEOF
	}
	return nil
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
