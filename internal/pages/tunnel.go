package pages

import (
	"html/template"
	"net/http"
	"regexp"
	"strings"

	"github.com/gateway/gateway/internal/request"
)

var (
	commandLayout = template.Must(template.New("command").Parse(`<p class="detail code">{{.}}</p>`))
	plainWord     = regexp.MustCompile(`^[\w./:%-]+$`)
	// quoteEnders are what could end a quoted word in some shell.
	quoteEnders = strings.NewReplacer(`'`, "%27", `\`, "%5C")
)

// connectCommand returns the command that opens the tunnel at an escaped URL. Whoever
// has chosen the URL, a shell takes it for one word.
func connectCommand(url string) string {
	if !plainWord.MatchString(url) {
		url = "'" + quoteEnders.Replace(url) + "'"
	}
	return "gateway connect " + url
}

// Tunnel is for someone whom a tunnel admits, and whose request is not its handshake.
func Tunnel(r *request.Request, app string) Page {
	command := connectCommand(r.URL())
	page := Page{
		Status:  http.StatusOK,
		Title:   app + " is a tunnel",
		Text:    "It carries a connection, such as one to a database or to SSH, and has no web pages.",
		Advice:  "Run this in a terminal, and point your client at the address that it prints:",
		Content: Render(commandLayout, command),
		Lines:   []string{command},
	}
	if r.ActsWithCookie() {
		page.Status = http.StatusBadRequest
		page.Detail = "The request is not a tunnel's handshake. A proxy in front must pass WebSockets on."
	}
	return page
}

// TunnelNeedsToken is for a handshake that a web page may have sent.
func TunnelNeedsToken(r *request.Request) Page {
	return Page{Status: http.StatusForbidden, Title: "A browser cannot open a tunnel",
		Detail: "A tunnel takes a token, and never the cookie or a request with an Origin header.",
		Advice: "Run this in a terminal: " + connectCommand(r.URL())}
}

// TunnelNotCarried is for a request that would reach a tunnel's backend as HTTP.
var TunnelNotCarried = Page{Status: http.StatusForbidden, Title: "This tunnel cannot be opened here",
	Text: "Only the gateway's own proxy carries tunnels, and this request would reach the backend as HTTP.",
	Detail: "Forward-auth refuses a route with gateway/tunnel. " +
		"Have the proxy in front pass this URL on to the gateway's --listen or --tls-listen, WebSockets included.",
	Advice: "Send this page to whoever runs this site."}
