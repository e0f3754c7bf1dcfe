package pages

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
)

// minContrast is what WCAG 2 asks of text at level AA.
const minContrast = 4.5

// A Color is red, green and blue, in sRGB.
type Color [3]byte

var (
	black, white = Color{}, Color{0xff, 0xff, 0xff}
	// Of the colours that style.css puts behind or on the accent, these are the nearest to it in each scheme.
	lightPage, darkCard = Color{0xf4, 0xf5, 0xf7}, Color{0x1b, 0x20, 0x29}
)

// ParseColor reads #rgb or #rrggbb. The # may be left out, since it begins a comment in YAML and in shells.
func ParseColor(text string) (*Color, error) {
	digits := strings.TrimPrefix(text, "#")
	if d := digits; len(d) == 3 {
		digits = string([]byte{d[0], d[0], d[1], d[1], d[2], d[2]})
	}
	channels, err := hex.DecodeString(digits)
	if err != nil || len(channels) != len(Color{}) {
		return nil, errors.New(`write three or six hexadecimal digits, such as "#0a7d55"`)
	}
	return (*Color)(channels), nil
}

func (c Color) String() string { return "#" + hex.EncodeToString(c[:]) }

// style keeps the colour itself for a stripe, on which nothing need be read.
func (c Color) style() string {
	return fmt.Sprintf("main { border-top: .25rem solid %s; }\n:root { --accent: %s; }\n"+
		"@media (prefers-color-scheme: dark) { :root { --accent: %s; } }\n",
		c, c.readableOn(lightPage, black), c.readableOn(darkCard, white))
}

// readableOn mixes in as little of another colour as gives enough contrast with a background.
func (c Color) readableOn(background, toward Color) Color {
	mixed := c
	for percent := 1.0; contrast(mixed, background) < minContrast; percent++ {
		for i := range mixed {
			mixed[i] = byte(math.Round(float64(c[i]) + (float64(toward[i])-float64(c[i]))*percent/100))
		}
	}
	return mixed
}

func contrast(a, b Color) float64 {
	x, y := a.luminance(), b.luminance()
	return (max(x, y) + 0.05) / (min(x, y) + 0.05)
}

// luminance is WCAG's relative luminance.
func (c Color) luminance() float64 {
	linear := func(channel byte) float64 {
		share := float64(channel) / math.MaxUint8
		if share <= 0.04045 {
			return share / 12.92
		}
		return math.Pow((share+0.055)/1.055, 2.4)
	}
	return 0.2126*linear(c[0]) + 0.7152*linear(c[1]) + 0.0722*linear(c[2])
}
