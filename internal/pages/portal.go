package pages

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// maxIconBytes bounds all the icons on one page. Later apps show an initial.
const maxIconBytes = 2 << 20

var (
	//go:embed portal.html
	portalHTML string
	//go:embed portal.js
	portalScript string

	portalLayout = template.Must(template.New("portal").Parse(portalHTML))
)

// Health is what a card says of its app's state.
type Health string

// The states.
const (
	Unknown       Health = ""
	Running       Health = "Running"
	NotRunning    Health = "Not running"
	NotAnswering  Health = "Not answering"
	Misconfigured Health = "Not set up correctly"
	InMaintenance Health = "Down for maintenance"
)

// IsDown reports whether the app is known not to work.
func (h Health) IsDown() bool { return h != Unknown && h != Running }

// A Card is an entry in the portal. All its text may come from a tenant.
type Card struct {
	Title, Description string
	Initial            string // stands in for an icon
	Origin, Path       string // the path is not escaped
	Icon               string // a data: URL of an image, or ""
	Health             Health
	IsTunnel           bool // it then has a command, and no link
}

// URL returns where the card leads.
func (c Card) URL() string { return c.Origin + (&url.URL{Path: c.Path}).EscapedPath() }

// Command returns what opens a tunnel.
func (c Card) Command() string { return connectCommand(c.URL()) }

// Address returns the card's URL as a person reads it.
func (c Card) Address() string {
	readable := c.Origin + c.Path
	if !utf8.ValidString(readable) || strings.ContainsFunc(readable, func(r rune) bool { return !unicode.IsPrint(r) }) {
		readable = c.URL()
	}
	_, address, _ := strings.Cut(readable, "://")
	return strings.TrimSuffix(address, "/")
}

// Image returns the icon for an img, where no script runs.
func (c Card) Image() template.URL { return template.URL(c.Icon) } //nolint:gosec // see Page

// A Portal is the list of a person's apps.
type Portal struct {
	User                  string
	SignOutURL, SearchURL string
	Query                 string
	Cards                 []Card
	More                  int // how many apps are left out
	Holders               []Holder
}

// A Holder is an agent or a terminal that can act as the person.
type Holder struct {
	Name, Address string
	IsUnverified  bool // the name is an agent's own word
	Since         time.Time
	End           Action
}

// IsSearch reports whether the cards are in the order of how well they match.
func (p Portal) IsSearch() bool { return strings.TrimSpace(p.Query) != "" }

// Page drops the icons that are no images, or that the page has no room for.
func (p Portal) Page() Page {
	page := Page{
		Status:  http.StatusOK,
		Title:   "Your apps",
		Text:    "Signed in as " + p.User + ".",
		Wide:    true,
		Actions: []Action{{Label: "Sign out", URL: p.SignOutURL, Post: true}},
		Script:  template.JS(portalScript), //nolint:gosec // our own file
	}
	iconBytes := 0
	for i, card := range p.Cards {
		iconBytes += len(card.Icon)
		if iconBytes > maxIconBytes || !strings.HasPrefix(card.Icon, "data:image/") {
			p.Cards[i].Icon = ""
		}
		line := card.URL()
		if card.IsTunnel {
			line = card.Command()
		}
		page.Lines = append(page.Lines, line)
	}
	if p.More > 0 {
		page.Lines = append(page.Lines, fmt.Sprintf("There are %d more. To search, add ?q=WORDS to the address.", p.More))
	}
	for _, holder := range p.Holders {
		page.Lines = append(page.Lines, "Acts as you: "+holder.Name+", at "+holder.Address)
	}
	page.Content = Render(portalLayout, p)
	return page
}
