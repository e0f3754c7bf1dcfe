package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// An AuthServer is an app's own, and is asked about each request. Without Relay, a 2xx admits.
type AuthServer struct {
	routes.Subrequest
	Method  string
	Headers []routes.HeaderEdit
	// SignIn, if set, takes the place of a 401.
	SignIn *routes.Answer
	// SetsCookies says with which responses the client gets the server's cookies.
	SetsCookies routes.ResponseKind
	Cache       *AnswerCache
	Relay       *Relay
}

// A Relay asks with the client's method and few of its headers. Only a 200 admits,
// and the client gets any other answer as it is.
type Relay struct {
	Sends []string // canonical names
	// CopiesAll gives the backend the headers of the 200, less those that are about that answer itself.
	CopiesAll bool
}

// A ServerAnswer is what an auth server has said.
type ServerAnswer struct {
	Status int
	Header http.Header
	Body   []byte // only with a Relay
}

// ErrLeavesURL means that a request's own text would take a subrequest out of the fixed start of its URL.
var ErrLeavesURL = errors.New("the request would take the call out of its URL's fixed start")

// ErrBusy means that there is no room for another request to wait for the server.
var ErrBusy = errors.New("too many requests wait for it")

var busy = &Refusal{Page: pages.Page{
	Status: http.StatusServiceUnavailable,
	Title:  "The app is too busy",
	Text:   "Too many requests are waiting for the app's own auth server.",
	Advice: pages.TryAgain,
}}

var noVerdict = &Refusal{Page: pages.Page{
	Status: http.StatusInternalServerError,
	Title:  "This request could not be checked",
	Text:   "The app's own auth server could not be asked, or gave no verdict.",
	Advice: pages.TryAgain,
}}

// Calls has the route's plan keep a way to the server.
func (g *AuthServer) Calls() *routes.Subrequest { return &g.Subrequest }

// Judge implements Guard.
func (*AuthServer) Judge(*Attempt) *Refusal { return Pending }

// Complete implements Slow.
func (g *AuthServer) Complete(ctx context.Context, a *Attempt) *Refusal {
	answer, err := g.ask(ctx, a)
	switch {
	case errors.Is(err, ErrLeavesURL):
		return &Refusal{Page: pages.Ambiguous}
	case errors.Is(err, ErrBusy):
		return busy
	case err != nil:
		return noVerdict
	}
	if g.Relay != nil && answer.Status/100 != 2 {
		return &Refusal{Page: pages.Page{Status: answer.Status, Title: "The app's own auth server refused"}, Relayed: answer}
	}
	a.AuthStatus, a.AuthHeader = answer.Status, answer.Header
	for _, line := range answer.Header["Set-Cookie"] {
		edit := routes.HeaderEdit{Name: "Set-Cookie", Value: expand.Fixed(line), Append: true, When: g.SetsCookies}
		a.ResponseHeaders = append(a.ResponseHeaders, edit)
	}

	switch {
	case g.CheckStatus(answer.Status) != nil:
		return noVerdict
	case answer.Status == http.StatusUnauthorized:
		page := pages.Page{Status: answer.Status, Title: "Sign-in is needed",
			Text: "The app's own auth server does not know you."}
		return &Refusal{Page: page, Challenges: answer.Header["Www-Authenticate"], Answer: g.SignIn}
	case answer.Status/100 != 2:
		return &Refusal{Page: pages.Page{Status: http.StatusForbidden, Title: "You do not have access",
			Text: "The app's own auth server refused this request.", Advice: "Ask the app's owner for access."}}
	case g.Relay != nil && answer.Status != http.StatusOK: // passed on, it would look like the app's success
		return &Refusal{Page: pages.Page{Status: http.StatusForbidden, Title: "You do not have access",
			Detail: fmt.Sprintf("The app's own auth server answered %d, and only 200 allows.", answer.Status)}}
	case g.Relay != nil && g.Relay.CopiesAll:
		a.RequestHeaders = append(a.RequestHeaders, copiesOf(answer.Header)...)
	}
	return nil
}

// CheckStatus returns an error for an answer that is no verdict.
func (g *AuthServer) CheckStatus(status int) error {
	if g.Relay != nil || status/100 == 2 || status == http.StatusUnauthorized || status == http.StatusForbidden {
		return nil
	}
	return fmt.Errorf("it answered %d, and not 2xx, 401 or 403", status)
}

// copiesOf returns edits that pass on an answer's headers, less those that are about that answer itself.
func copiesOf(answer http.Header) (edits []routes.HeaderEdit) {
	for name := range answer {
		_, err := header.ParseName(name)
		if err == nil && !strings.HasPrefix(name, "Content-") &&
			!slices.Contains([]string{"Date", "Server", "Set-Cookie"}, name) {
			edits = append(edits, routes.HeaderEdit{Name: name, Value: expand.Text{{Source: expand.AuthHeader, Text: name}}})
		}
	}
	return edits
}

// Implies implements Guard.
func (g *AuthServer) Implies(other routes.Guard) bool {
	return reflect.DeepEqual(routes.Guard(g), other)
}

func (*AuthServer) String() string { return "an auth server" }
