package demo

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
)

// apps are the sample backends, by the name of their Service.
var apps = map[string]http.HandlerFunc{
	"hello":   showRequest("Hello"),
	"wiki":    showRequest("Wiki"),
	"status":  showRequest("Status"),
	"admin":   showRequest("Admin"),
	"payroll": showRequest("Payroll"),
	"designs": showRequest("Designs"),
	"inside":  inside,
	"clock":   clock,
	"slow":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
}

var links = []pages.Action{{Label: "All apps", URL: "/_oauth/apps"}, {Label: "Sign out", URL: "/_oauth/logout"}}

func showRequest(title string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		lines := []string{r.Method + " " + r.RequestURI}
		for _, name := range []string{"User", "Email", "Groups", "Host", "Prefix"} {
			if value := r.Header.Get("X-Forwarded-" + name); value != "" {
				lines = append(lines, fmt.Sprintf("X-Forwarded-%s: %s", name, value))
			}
		}
		if assertion := r.Header.Get("X-Assertion"); assertion != "" {
			lines = append(lines, "X-Assertion: "+assertion, "", describeAssertion(assertion))
		}
		show(w, r, pages.Page{
			Status:  http.StatusOK,
			Title:   title,
			Text:    "This sample app has no sign-in code of its own. It received:",
			Detail:  strings.Join(lines, "\n"),
			Actions: links,
		})
	}
}

func describeAssertion(assertion string) string {
	_, rest, _ := strings.Cut(assertion, ".")
	payload, _, _ := strings.Cut(rest, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(payload) // it is only shown
	return "An app can verify that against /_oauth/jwks. It says: " + string(claims)
}

// inside stands for a database. It speaks HTTP only so that curl can be its client.
func inside(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintln(w, "This came through the tunnel. Sign out in your browser, and it stops working.")
}

const clockScript = `
const view = document.querySelector(".detail");
const socket = new WebSocket(location.href.replace("http", "ws").split("#")[0]);
socket.onmessage = (event) => view.textContent = event.data;
socket.onclose = () => view.textContent = "The socket was closed.";`

func clock(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		show(w, r, pages.Page{
			Status:  http.StatusOK,
			Title:   "Clock",
			Text:    "The time comes over a WebSocket. Sign out in another tab, and it closes.",
			Detail:  "Connecting",
			Actions: links,
			Script:  clockScript,
		})
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // the client may have left
	ctx := socket.CloseRead(r.Context())
	for now := time.Now(); ; {
		message := fmt.Appendf(nil, "It is %s, %s.", now.Format(time.TimeOnly), r.Header.Get("X-Forwarded-User"))
		if socket.Write(ctx, websocket.MessageText, message) != nil {
			return
		}
		select {
		case now = <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}

func show(w http.ResponseWriter, r *http.Request, page pages.Page) {
	pages.Unbranded.Write(w, &request.Request{Header: r.Header, ID: r.Header.Get("X-Request-Id")}, page)
}
