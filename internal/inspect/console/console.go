// Package console makes the read-only pages at /_oauth/admin. Package signin says who gets them.
package console

import (
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/live"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin"
)

const (
	base     = urlpath.Reserved + signin.ConsolePath
	pageSize = 50
	// maxText bounds, in characters, one piece of a tenant's text, and maxQuery what is searched for.
	maxText  = 1000
	maxQuery = 200
)

var (
	//go:embed console.html
	consoleHTML string
	//go:embed console.css
	style string

	layout = template.Must(template.New("console").Funcs(template.FuncMap{
		"clip": clip,
		"join": func(items []string) string { return clip(strings.Join(items, ", ")) },
		"time": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
	}).Parse(consoleHTML))
)

// A Console shows one replica's table and sessions, and all replicas' refusals.
type Console struct {
	Flows    *signin.Flows
	Live     *live.State
	Replicas *Replicas
}

// A visit is one request for a page.
type visit struct {
	ctx    context.Context
	path   string
	query  url.Values
	viewer *session.Session
}

type tab struct {
	Title, Path string
	// render returns the page's content.
	render func(*Console, *visit) template.HTML
}

var tabs = []tab{
	{"Routes", "", (*Console).routes},
	{"Problems", "/problems", (*Console).problems},
	{"Groups", "/groups", (*Console).grid},
	{"Explain", "/explain", (*Console).explain},
	{"Sessions", "/sessions", (*Console).sessions},
	{"Blocks", "/blocks", (*Console).blocks},
	{"Refusals", "/refusals", (*Console).refusals},
}

// Page returns the page for a path below the console's. It needs no script.
func (c *Console) Page(ctx context.Context, r *request.Request, path string, viewer *session.Session) pages.Page {
	query := r.Parameters()
	for _, t := range tabs {
		if t.Path != path {
			continue
		}
		bar := render("tabs", struct {
			Base, Current string
			Tabs          []tab
		}{base, path, tabs})
		return pages.Page{
			Status:  http.StatusOK,
			Title:   "Console",
			Text:    "Signed in as " + viewer.User + ".",
			Wide:    true,
			Style:   template.CSS(style), //nolint:gosec // our own file
			Content: bar + t.render(c, &visit{ctx, path, query, viewer}),
		}
	}
	return pages.NotFound(r)
}

func render[T any](name string, view T) template.HTML { return pages.Render(layout.Lookup(name), view) }

func clip(text string) string {
	if clipped := fmt.Sprintf("%.*s", maxText, text); len(clipped) < len(text) {
		return clipped + "…"
	}
	return text
}

func (v *visit) field(name string) string { return strings.TrimSpace(v.query.Get(name)) }

// list returns the items of a field that has commas between them.
func (v *visit) list(name string) (items []string) {
	for item := range strings.SplitSeq(v.field(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// A search is the text in a page's search box.
type search struct {
	Query, Hint string
	words       []string
}

func (v *visit) search(hint string) search {
	query := fmt.Sprintf("%.*s", maxQuery, v.field("q"))
	return search{query, hint, strings.Fields(strings.ToLower(query))}
}

// finds reports whether each word is in one of some texts.
func (s search) finds(texts ...string) bool {
	if len(s.words) == 0 {
		return true
	}
	all := strings.ToLower(strings.Join(texts, " "))
	for _, word := range s.words {
		if !strings.Contains(all, word) {
			return false
		}
	}
	return true
}

// A pager says which part of a list is shown, and leads to the others.
type pager struct {
	Noun               string
	First, Last, Total int
	Previous, Next     string
}

// pageOf returns the part of a list that a parameter of the visit asks for.
func pageOf[T any](v *visit, parameter, noun string, all []T, size int) ([]T, pager) {
	number, _ := strconv.Atoi(v.field(parameter)) // anything else is the first page
	last := max(1, (len(all)+size-1)/size)
	number = min(max(number, 1), last)
	link := func(to int) string {
		if to < 1 || to > last {
			return ""
		}
		query := maps.Clone(v.query)
		query.Set(parameter, strconv.Itoa(to))
		return base + v.path + "?" + query.Encode()
	}
	from, to := (number-1)*size, min(number*size, len(all))
	return all[from:to], pager{noun, from + 1, to, len(all), link(number - 1), link(number + 1)}
}
