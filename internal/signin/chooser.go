package signin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// This file settles which provider a sign-in goes to. That never depends on the route, whose existence it would show.

const (
	// askAgain, as the wanted provider, has the chooser shown even to a browser that has chosen.
	askAgain       = "*"
	choiceLifetime = 365 * 24 * time.Hour
)

func (l *login) choose(name string) { l.Provider, l.IsChosen = name, true }

// provider returns the one with a name, which is "" for the default, or nil.
func (f *common) provider(name string) provider.Provider {
	if further := f.Decider.Providers.Named(name); further != nil {
		return further
	}
	return f.Providers[name]
}

func (f *common) hasChoice() bool { return len(f.Decider.Providers.Further()) > 0 }

// parseChoice reads a provider's name as people write it.
func (f *common) parseChoice(text string) (name string, isKnown bool) {
	if text == routes.DefaultProvider {
		return "", true
	}
	return text, f.Decider.Providers.Named(text) != nil
}

// readChoice takes the provider that a link names. If there is none such, it answers the request and reports false.
func (f *loginFlow) readChoice(w http.ResponseWriter, r *request.Request, query url.Values, l *login) bool {
	wanted := query.Get("provider")
	if _, isKnown := f.parseChoice(wanted); isKnown || wanted == askAgain && f.hasChoice() {
		l.Wanted, l.chooseAccount = wanted, query.Has("switch")
	} else if wanted != "" && wanted != askAgain {
		f.fail(w, r, "unknown_provider", fmt.Errorf("there is no provider %.100q", wanted), pages.Page{
			Status: http.StatusBadRequest,
			Title:  "This sign-in link is not valid",
			Text:   "It names a way to sign in that this site does not have.",
			Detail: fmt.Sprintf("The provider %.100q is not in --providers.", wanted),
			Actions: []pages.Action{{Label: "Sign in",
				URL: f.hosts.at(originAsked(r), startPath) + f.startQuery(&destination{Return: l.Return})}},
		})
		return false
	}
	return true
}

// providerFor settles a login's provider. It returns nil if the person has yet to choose.
func (f *loginFlow) providerFor(r *request.Request, l *login) provider.Provider {
	if !l.IsChosen && f.hasChoice() {
		name, isKnown := f.parseChoice(cmp.Or(l.Wanted, f.rememberedChoice(r)))
		if !isKnown {
			return nil
		}
		l.choose(name)
	}
	return f.provider(l.Provider)
}

// choiceCookie names a cookie of the home host. It needs no seal, since it only says where to go.
func (f *common) choiceCookie(s scope) string { return f.cookies.loginCookie(s) + "provider" }

func (f *common) rememberedChoice(r *request.Request) string {
	choice, _ := r.Cookie(f.choiceCookie(f.hosts.scopeOf(r.Hostname)))
	return choice
}

// rememberChoice follows a sign-in that has worked, so that a wrong choice does not stick.
func (f *common) rememberChoice(w http.ResponseWriter, s scope, name string) {
	if f.hasChoice() {
		f.cookies.setCookie(w, s, f.choiceCookie(s), name, choiceLifetime)
	}
}

// offerProviders shows the chooser, which is only ever at the start path.
func (f *loginFlow) offerProviders(w http.ResponseWriter, r *request.Request, l *login) {
	start := f.hosts.at(originAsked(r), startPath)
	if !urlpath.Under(urlpath.Canonical(r.Path), f.Conventions.BasePath+startPath) {
		query := f.startQuery(&destination{Return: l.Return})
		if l.chooseAccount {
			query += "&provider=" + askAgain + "&switch=1"
		}
		f.redirect(w, r, start+query)
		return
	}
	query := r.Parameters()
	choice := func(name, title string) pages.Choice {
		query.Set("provider", name)
		return pages.Choice{Title: title, URL: start + "?" + query.Encode()}
	}
	choices := []pages.Choice{choice(routes.DefaultProvider, f.Title)}
	for _, further := range f.Decider.Providers.Further() {
		choices = append(choices, choice(further.Name, further.Title))
	}
	f.Brand.Write(w, r, pages.Chooser(choices))
}

// chooserActions lead a browser that has chosen back to the chooser, if there is one.
func (f *common) chooserActions(r *request.Request, returnURL string) []pages.Action {
	if !f.hasChoice() {
		return nil
	}
	query := f.startQuery(&destination{Return: returnURL, Wanted: askAgain})
	return []pages.Action{{Label: "Sign in another way", URL: f.hosts.at(originAsked(r), startPath) + query}}
}
