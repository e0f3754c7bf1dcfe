package pages

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math"
	"regexp"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAnyBrandColorGivesReadableLinksAndButtons(t *testing.T) {
	kit.Equal(t, "WCAG's own example, #777 on white", math.Round(100*contrast(Color{0x77, 0x77, 0x77}, white)), 448)
	beside := regexp.MustCompile(`--(?:page|card|on-accent): (#\w+)`).FindAllStringSubmatch(style, -1)
	kit.Equal(t, "the colours beside the accent, light and then dark", len(beside), 6)
	for n := range 1 << 9 {
		c := Color{byte(n >> 6 * 255 / 7), byte(n >> 3 & 7 * 255 / 7), byte(n & 7 * 255 / 7)}
		accents := regexp.MustCompile(`--accent: (#\w+)`).FindAllStringSubmatch(c.style(), -1)
		for i, other := range beside {
			got := contrast(*kit.Must(ParseColor(accents[i/3][1])), *kit.Must(ParseColor(other[1])))
			kit.Between(t, c.String()+" beside "+other[0], got, 4.5, 21)
		}
	}
	kit.Contains(t, kit.Must(ParseColor("036")).style(), "--accent: #003366")
}

func TestALogoIsKnownByItsContent(t *testing.T) {
	const svg = `<svg xmlns="http://www.w3.org/2000/svg"/>`
	for image, want := range map[string]string{
		svg: SVGScheme,
		"\ufeff<?xml version='1.0'?>\r\n<!-- saved on Windows -->\r\n" + svg:            SVGScheme,
		`<!DOCTYPE svg [<!ENTITY ns "http://www.w3.org/2000/svg">]><svg xmlns="&ns;"/>`: SVGScheme,
	} {
		kit.Contains(t, string(kit.Must(ParseLogo([]byte(image)))), want)
	}
	for _, other := range []string{"", "GIF89a", "<html><svg/></html>", "<svg><g>"} {
		_, err := ParseLogo([]byte(other))
		kit.Equal(t, other+" is refused", err != nil, true)
	}
}

func TestALogoMustBeWhole(t *testing.T) {
	const webp = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	picture := image.NewGray(image.Rect(0, 0, 72, 72))
	var asPNG, asJPEG bytes.Buffer
	kit.Check(png.Encode(&asPNG, picture))
	kit.Check(jpeg.Encode(&asJPEG, picture, nil))
	for kind, whole := range map[string][]byte{"png": asPNG.Bytes(), "jpeg": asJPEG.Bytes(), "webp": []byte(webp)} {
		kit.Contains(t, string(kit.Must(ParseLogo(whole))), "data:image/"+kind+";")
		const enoughToTellTheType = 14
		for length := enoughToTellTheType; length < len(whole); length++ {
			_, err := ParseLogo(whole[:length])
			kit.Contains(t, fmt.Sprintf("%d bytes of a %s: %v", length, kind, err), "cut short")
		}
	}
}

func TestAContactIsAnAddressOrAWebURL(t *testing.T) {
	for text, want := range map[string]string{
		"o'neil+it@example.com":            "mailto:o'neil+it@example.com",
		"mailto:it@example.com":            "mailto:it@example.com",
		"HTTPS://chat.example.com/c?a=b#c": "HTTPS://chat.example.com/c?a=b#c",
	} {
		kit.Equal(t, text, kit.Must(ParseContact(text)).URL(), want)
	}
	for _, text := range []string{
		"", "#it-help", "javascript:alert(1)", "//example.com", "https://", "a@example.com, b@example.com",
		"a@example.com?bcc=b@example.com", "https://good.test@other.test", "https://a.test/\u202e", "https://a.test/ b",
	} {
		_, err := ParseContact(text)
		kit.Equal(t, text+" is refused", err != nil, true)
	}
}
