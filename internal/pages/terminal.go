package pages

import (
	_ "embed"
	"html/template"
	"net/http"
)

//go:embed code.js
var codeScript string

// TerminalCode shows the code of "gateway login", which is in the URL's fragment.
var TerminalCode = Page{
	Status:   http.StatusOK,
	Title:    "Paste this code into your terminal",
	Detail:   "Copy all that follows the # in this page's address.",
	Advice:   "Give it to no one else: with it, they could act as you.",
	Isolated: true,
	Script:   template.JS(codeScript), //nolint:gosec // our own file
}

// TerminalDeclined is for someone who has not let a terminal in.
var TerminalDeclined = Page{
	Status: http.StatusOK,
	Title:  "Your terminal was not let in",
	Text:   "No token was made, and you can close this tab.",
	Advice: "If gateway login is still waiting, stop it with Ctrl-C.",
}
