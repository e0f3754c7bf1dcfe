package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gateway/gateway/internal/pages"
)

// Branding gives the gateway's pages the company's look.
type Branding struct {
	BrandName  string `placeholder:"NAME" help:"The company's name, on every page of the gateway's."`
	BrandLogo  string `placeholder:"FILE" help:"Its logo: a PNG, JPEG, WebP or SVG image of up to 16 KiB."`
	BrandColor string `placeholder:"#RRGGBB" help:"Its colour. Links and buttons get the nearest shade that is readable."`
	SupportURL string `name:"support-url" placeholder:"URL" help:"Where people get help: an http(s) URL or an email address."`
}

// Brand returns the flags, checked, or nil if none is set.
func (b Branding) Brand() (*pages.Brand, error) {
	if b == (Branding{}) {
		return pages.Unbranded, nil
	}
	var look pages.Look
	var err error
	for _, flag := range []struct {
		name, text string
		read       func(string)
	}{
		{"--brand-name", b.BrandName, func(text string) { look.Name, err = pages.ParseName(text) }},
		{"--brand-logo", b.BrandLogo, func(path string) { look.Logo, err = readLogo(path) }},
		{"--brand-color", b.BrandColor, func(text string) { look.Color, err = pages.ParseColor(text) }},
		{"--support-url", b.SupportURL, func(text string) { look.Support, err = pages.ParseContact(text) }},
	} {
		if text := strings.TrimSpace(flag.text); text != "" {
			flag.read(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is %.200q: %w", flag.name, flag.text, err)
		}
	}
	return pages.NewBrand(look), nil
}

func readLogo(path string) (pages.Logo, error) {
	file, err := os.Open(path) //nolint:gosec // the operator names it
	var image []byte
	if err == nil {
		defer file.Close()
		image, err = io.ReadAll(io.LimitReader(file, pages.MaxLogoBytes+1))
	}
	if err != nil {
		return "", fmt.Errorf("%w; give the path of an image file", err)
	}
	return pages.ParseLogo(image)
}
