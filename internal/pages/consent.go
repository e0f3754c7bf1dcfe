package pages

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
)

var (
	//go:embed consent.html
	consentHTML   string
	consentLayout = template.Must(template.New("consent").Parse(consentHTML))
)

// Consent asks a person whether an agent may use an app. The agent chooses its name, and a tenant the app's.
type Consent struct {
	Agent string
	// IsVouched says that the name comes from a host that the operator lists, and that access goes to such a host.
	IsVouched                       bool
	IsTunnel                        bool
	User, App, Address, Destination string
	Allow                           Action
	DeclineURL                      string
}

// Page returns it, with an origin of its own.
func (c Consent) Page() Page {
	return Page{
		Status: http.StatusOK,
		Title:  "Let this agent in?",
		Text: fmt.Sprintf("It will act as %s in this one app, until you end it in your list of apps, or sign out.",
			c.User),
		Advice:   "Go on only if you have just asked an agent to connect.",
		Content:  Render(consentLayout, c),
		Lines:    []string{"Agent: " + c.Agent, "App: " + c.App + ", at " + c.Address, "Access goes to: " + c.Destination},
		Actions:  []Action{c.Allow, {Label: "Decline", URL: c.DeclineURL}},
		Isolated: true,
	}
}
