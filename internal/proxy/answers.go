package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/expand"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

// This file holds the answers that a route gives without a backend, and its rewrite.

// answerFirst gives the first of the route's answers whose condition holds, and reports whether there was one.
func (x *exchange) answerFirst() bool {
	c := x.controlled
	for i := range c.Answers {
		a := &c.Answers[i]
		if a.If != nil {
			captures := a.If.Matches.FindStringSubmatch(c.values.Raw(a.If.Value))
			if (captures == nil) != a.If.Negated {
				continue
			}
			if len(captures) > 1 {
				c.values.Captures = captures
			}
		}
		x.answer(a)
		return true
	}
	return false
}

func (x *exchange) answer(a *routes.Answer) {
	r, values := &x.request, &x.controlled.values
	switch {
	case a.Status == routes.StatusClose:
		x.status, x.latency = a.Status, time.Since(x.start)
		panic(http.ErrAbortHandler)
	case a.Location != nil:
		pages.Redirect(x.own(), a.Status, x.locationOf(a), r.ID)
	case a.Body == nil && a.Status == http.StatusNotFound:
		x.refuse(pages.NotFound(r))
	case a.Body == nil && a.Status >= http.StatusBadRequest:
		x.refuse(pages.Page{Status: a.Status, Title: "The app's rules refuse this request",
			Advice: "If that seems wrong, give the request ID below to the app's owner."})
	default:
		w := x.own()
		w.Header().Set("Content-Type", "text/html")
		if !a.Body.IsFixed() { // the client's words must stay text
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
		}
		w.WriteHeader(a.Status)
		_, _ = io.WriteString(w, values.Raw(a.Body)) // the client may have left
	}
}

func (x *exchange) locationOf(a *routes.Answer) string {
	location := x.controlled.values.URL(a.Location)
	if a.CutSlash {
		location = cutSlash(location)
	}
	if query := strings.TrimPrefix(x.request.Query, "?"); a.KeepQuery && query != "" {
		separator := "?"
		if strings.Contains(location, "?") {
			separator = "&"
		}
		location += separator + urlpath.EscapeNonASCII(query)
	}
	if strings.HasPrefix(location, "/") { // so that no "//" from the client names another host
		location = x.request.Origin() + location
	}
	return location
}

// cutSlash takes the final slash off a URL that has no query.
func cutSlash(address string) string {
	if strings.Contains(address, "?") {
		return address
	}
	return strings.TrimSuffix(address, "/")
}

// answerPreflight answers an OPTIONS for which the route's CORS speaks, and reports whether it has.
func (x *exchange) answerPreflight() bool {
	answers := x.request.Method == http.MethodOptions && x.allowedOrigin() != ""
	if cors := x.controlled.CORS; cors != nil && cors.OnlyPreflights {
		answers = x.request.IsPreflight()
	}
	if answers {
		x.own().WriteHeader(http.StatusNoContent)
	}
	return answers
}

// allowedOrigin returns the value for Access-Control-Allow-Origin, or "".
func (x *exchange) allowedOrigin() string {
	switch cors, origin := x.controlled.CORS, x.request.Get("Origin"); {
	case cors == nil:
	case cors.Origins == nil:
		return "*"
	case cors.Origins.MatchString(origin):
		return origin
	}
	return ""
}

var (
	errRewriteEscapes = errors.New("the rewritten path leaves its target")
	errRewriteNoPath  = errors.New("the rewritten path does not begin with a slash")
)

// rewritten returns the path and query that a rewrite gives.
func rewritten(rewrite *routes.Rewrite, values *expand.Values) (string, error) {
	path := values.Path(rewrite.Path)
	switch {
	case !strings.HasPrefix(path, "/"):
		return "", errRewriteNoPath
	case !urlpath.StaysUnder(path, rewrite.Under):
		return "", errRewriteEscapes
	}
	return path + values.Request.Query, nil
}

// rewrite reports false if it has refused the request.
func (x *exchange) rewrite() bool {
	c := x.controlled
	if c.Rewrite == nil {
		return true
	}
	var err error
	c.target, err = rewritten(c.Rewrite, &c.values)
	if errors.Is(err, errRewriteEscapes) {
		x.refuse(pages.Ambiguous)
	} else if err != nil {
		x.refuse(pages.Page{Status: http.StatusInternalServerError, Title: "This address cannot be passed to the app",
			Detail: err.Error(), Advice: "Send this page to the app's owner, who can begin the rewrite's target with one."})
	}
	return err == nil
}
