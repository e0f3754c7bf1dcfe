package pages

import (
	_ "embed"
	"html/template"
	"net/http"
	"strings"
)

// maxIconBytes bounds all the icons on one page. Later apps show an initial.
const maxIconBytes = 2 << 20

var (
	//go:embed portal.html
	portalHTML string
	//go:embed portal.js
	portalScript string

	portal = template.Must(template.New("portal").Parse(portalHTML))
)

// An App is an entry in the portal. All its text may come from a tenant.
type App struct {
	Title, Description string
	URL                string
	Icon               string // a data: URL of an image, or ""
	Endpoints          int    // how many are ready; negative if not known
}

// Portal returns the page that lists a person's apps.
func Portal(user, signOutURL string, apps []App) Page {
	type tile struct {
		App
		Address, Initial string
		Image            template.URL
	}
	page := Page{
		Status:  http.StatusOK,
		Title:   "Your apps",
		Text:    "Signed in as " + user + ".",
		Wide:    true,
		Actions: []Action{{Label: "Sign out", URL: signOutURL, Post: true}},
		Script:  template.JS(portalScript), //nolint:gosec // our own file
	}
	tiles := make([]tile, len(apps))
	iconBytes := 0
	for i, app := range apps {
		_, address, _ := strings.Cut(app.URL, "://")
		initial := strings.ToUpper(string([]rune(app.Title + " ")[:1]))
		tiles[i] = tile{App: app, Address: strings.TrimSuffix(address, "/"), Initial: initial}
		iconBytes += len(app.Icon)
		if iconBytes <= maxIconBytes && strings.HasPrefix(app.Icon, "data:image/") {
			tiles[i].Image = template.URL(app.Icon) //nolint:gosec // only ever the source of an img, where no script runs
		}
		page.Lines = append(page.Lines, app.URL)
	}
	var content strings.Builder
	if err := portal.Execute(&content, tiles); err != nil {
		panic(err) // only a mistake in the template can fail
	}
	page.Content = template.HTML(content.String()) //nolint:gosec // escaped by the template
	return page
}
