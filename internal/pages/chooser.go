package pages

import (
	"html/template"
	"net/http"
)

// A Choice is one provider at which to sign in.
type Choice struct{ Title, URL string }

var choices = template.Must(template.New("").Parse(`<ul class="choices">
{{range .}}<li><a class="choice" href="{{.URL}}"><strong><bdi>{{.Title}}</bdi></strong></a></li>
{{end}}</ul>`))

// Chooser returns the page that comes before a sign-in where there are several providers.
func Chooser(all []Choice) Page {
	page := Page{
		Status:  http.StatusOK,
		Title:   "Sign in",
		Text:    "Choose where you have your account.",
		Content: Render(choices, all),
	}
	for _, choice := range all {
		page.Lines = append(page.Lines, choice.Title+": "+choice.URL)
	}
	return page
}
