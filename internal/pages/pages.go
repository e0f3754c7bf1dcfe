// Package pages writes the gateway's own answers: HTML for browsers, and the
// same words as plain text for everyone else.
package pages

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/request"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed style.css
	style string

	layout = template.Must(template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own file
	}).Parse(pageHTML))
	basePolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; img-src data:; style-src " + digest(style)
)

// A Page tells a person what happened and what to do. All its text is escaped.
type Page struct {
	Status  int
	Title   string
	Text    string // what happened
	Detail  string // the cause, for whoever can put it right; only here may a setting be named
	Advice  string // what to do
	Actions []Action
	App     string // the name of the one that an error is about, if the visitor may know it
	Owner   string // of the App, such as "the namespace hr", if the visitor may know it
	// Contact is that of the App's owner, if the visitor may know it.
	Contact Contact
	// MayHaveArrived says that the app may have got the request before the failure.
	MayHaveArrived bool
	// PortalURL, if set, is offered as the way onward from an error. Otherwise that is the host's root, unless NoSite.
	PortalURL string
	NoSite    bool
	// Content, Script and Style must come from the program, never from a request.
	Content template.HTML
	Script  template.JS
	Style   template.CSS // beside the usual one
	Lines   []string     // take the place of Content in plain text
	Wide    bool
	// Isolated gives the page an origin of its own, so that no app on the host can read it.
	Isolated bool
}

// Starting is the answer until the first route table is in force.
var Starting = Page{Status: http.StatusServiceUnavailable, Title: "This site is starting",
	Detail: "The gateway has not read its routes yet.", Advice: "Try again in a moment."}

// An Action is a link or, if Post is set, a button that submits to the URL.
type Action struct {
	Label string
	URL   string
	Post  bool
	// Value, with Post, is sent as the field "value".
	Value string
	// NewTab opens a link beside the page.
	NewTab bool
}

// Write sends a page, in the form that the request's headers ask for.
func (b *Brand) Write(w http.ResponseWriter, r *request.Request, p Page) {
	header := w.Header()
	Private(header, r.ID)
	header.Set("X-Content-Type-Options", "nosniff")
	var body net.Buffers
	if strings.Contains(r.Get("Accept"), "text/html") {
		policy := basePolicy
		if b != nil {
			policy += b.styleSource
		}
		if p.Style != "" {
			policy += " " + digest(string(p.Style)) // style-src comes last
		}
		if p.Script != "" {
			policy += "; connect-src 'self'; script-src " + digest(string(p.Script))
		}
		if p.Isolated {
			policy += "; sandbox allow-forms allow-scripts"
		}
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "same-origin")
		p.Actions = p.withWaysOnward(r)
		body = p.html(b, r.ID)
	} else {
		header.Set("Content-Type", "text/plain; charset=utf-8")
		body = net.Buffers{p.text(b, r.ID)}
	}
	length := 0
	for _, piece := range body {
		length += len(piece)
	}
	header.Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(p.Status)
	_, _ = body.WriteTo(w) // the client may have left
}

// IsError reports whether the page tells of a refusal or a failure.
func (p Page) IsError() bool { return p.Status >= http.StatusBadRequest }

// withWaysOnward returns the page's own actions, and those that every error offers.
func (p Page) withWaysOnward(r *request.Request) []Action {
	if !p.IsError() || p.NoSite {
		return p.Actions
	}
	actions := slices.Clip(p.Actions)
	mayPass := p.Status >= http.StatusInternalServerError || p.Status == http.StatusTooManyRequests
	if len(actions) == 0 && mayPass && r.IsRead() {
		actions = append(actions, Action{Label: "Try again"}) // an empty URL is the page's own
	}
	holdsForm := !r.IsRead() // only this tab can send it again
	switch {
	case p.PortalURL != "":
		actions = append(actions, Action{Label: "Your apps", URL: p.PortalURL, NewTab: holdsForm})
	case len(p.Actions) == 0 && r.Path != "/":
		actions = append(actions, Action{Label: "Home page", URL: "/", NewTab: holdsForm})
	}
	return actions
}

// html returns the page in pieces, so that no request has a copy of the logo.
func (p Page) html(brand *Brand, requestID string) net.Buffers {
	view := struct {
		Page
		RequestID  string
		ScriptTag  template.HTML
		BrandName  string
		BrandStyle template.CSS
	}{Page: p, RequestID: requestID}
	if p.Script != "" {
		view.ScriptTag = template.HTML("<script>" + p.Script + "</script>") //nolint:gosec // from the program
	}
	if brand != nil {
		view.BrandName, view.BrandStyle = brand.name, brand.style
	}
	var body bytes.Buffer
	if err := layout.Execute(&body, view); err != nil {
		panic(err) // only a mistake in the template can fail
	}
	page := body.Bytes()
	if brand == nil {
		return net.Buffers{page}
	}
	main := bytes.Index(page, []byte("<main"))
	return net.Buffers{page[:main], brand.banner, page[main:]}
}

func (p Page) text(brand *Brand, requestID string) []byte {
	body := &bytes.Buffer{}
	fmt.Fprintf(body, "%d %s\n", p.Status, p.Title)
	var whose string
	if p.Owner != "" {
		whose = fmt.Sprintf("%s belongs to %s.", p.App, p.Owner)
	}
	for _, line := range append([]string{p.Text, whose, p.Detail, p.Advice}, p.Lines...) {
		if line != "" {
			fmt.Fprintln(body, line)
		}
	}
	if p.Contact != "" {
		fmt.Fprintf(body, "Contact its owner: %s\n", p.Contact)
	}
	for _, action := range p.Actions {
		fmt.Fprintf(body, "%s: %s\n", action.Label, action.URL)
	}
	fmt.Fprintf(body, "Request ID: %s\n%s", requestID, brand.Signature())
	return body.Bytes()
}

// Render fills in a template of the program's own, as for the Content of a page.
func Render[T any](layout *template.Template, view T) template.HTML {
	var content strings.Builder
	if err := layout.Execute(&content, view); err != nil {
		panic(err) // only a mistake in the template can fail
	}
	return template.HTML(content.String()) //nolint:gosec // escaped by the template
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
