package pages

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

const maxContactBytes = 300

// emailAddress leaves out the characters that mean something in a mailto: URL.
var emailAddress = regexp.MustCompile(`^[\pL\pN._+'-]+@[\pL\pN-]+(\.[\pL\pN-]+)+$`)

// A Contact is an email address, or an http or https URL.
type Contact string

// ParseContact refuses a URL with a user's name or with unseen characters, which could pass for another.
func ParseContact(text string) (Contact, error) {
	if len(text) > maxContactBytes {
		return "", errors.New("it is longer than 300 bytes; use a shorter address")
	}
	if address := strings.TrimPrefix(text, "mailto:"); emailAddress.MatchString(address) {
		return Contact(address), nil
	}
	link, err := url.Parse(text)
	isUnseen := func(r rune) bool { return r == ' ' || r == unicode.ReplacementChar || !unicode.IsPrint(r) }
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Hostname() == "" || link.User != nil ||
		strings.ContainsFunc(text, isUnseen) {
		return "", errors.New("write one email address such as help@example.com, or a URL such as https://help.example.com")
	}
	return Contact(text), nil
}

// URL returns where a link to it leads.
func (c Contact) URL() string {
	if strings.Contains(string(c), "://") {
		return string(c)
	}
	return "mailto:" + string(c)
}
