package live

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// A Reply is an answer that a plan gives in place of a backend's.
type Reply struct {
	// Page has only a Status if the reply is a redirect, or has a body of its own.
	pages.Page
	Location string
	Header   http.Header
	Body     []byte
}

// IsPage reports whether the reply is a page of the gateway's, for which the route may have an error page.
func (r *Reply) IsPage() bool { return r.Title != "" }

func bareReply(status int) *Reply { return &Reply{Page: pages.Page{Status: status}} }

func overLimit(status int, wait time.Duration) *Reply {
	seconds := max(1, int(math.Ceil(wait.Seconds())))
	return &Reply{
		Header: http.Header{"Retry-After": {strconv.Itoa(seconds)}},
		Page: pages.Page{Status: status, Title: "You are sending too many requests",
			Text: "This app limits how many each caller may send.", Advice: fmt.Sprintf("Try again in %d s.", seconds)},
	}
}

func (o *Outgoing) refusal(refusal *guard.Refusal) *Reply {
	switch {
	case refusal.Relayed != nil:
		return &Reply{Page: pages.Page{Status: refusal.Relayed.Status}, Header: refusal.Relayed.Header,
			Body: refusal.Relayed.Body}
	case refusal.Answer != nil:
		return o.replyWith(refusal.Answer)
	}
	return &Reply{Page: refusal.Page, Header: http.Header{"Www-Authenticate": slices.Clip(refusal.Challenges)}}
}

func (o *Outgoing) replyWith(a *routes.Answer) *Reply {
	reply := bareReply(a.Status)
	a.If.Capture(o.values())
	switch {
	case a.Status == routes.StatusClose:
	case a.Notice != "":
		reply.Page = pages.Maintenance(a.Notice)
	case a.Location != nil:
		reply.Location = o.locationOf(a)
	case a.Body == nil && a.Status == http.StatusNotFound:
		reply.Page = pages.NotFound(o.request)
	case a.Body == nil && a.Status >= http.StatusBadRequest:
		reply.Page = pages.RefusedByRule(a.Status)
	case a.Body.IsFixed():
		reply.Header, reply.Body = http.Header{"Content-Type": {"text/html"}}, []byte(a.Body.Head())
	default: // the client's words must stay text
		reply.Header = http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"}}
		reply.Body = []byte(o.values().Raw(a.Body))
	}
	return reply
}

func (o *Outgoing) locationOf(a *routes.Answer) string {
	location := o.values().URL(a.Location)
	if a.CutSlash {
		location = urlpath.CutSlash(location)
	}
	if query := strings.TrimPrefix(o.request.Query, "?"); a.KeepQuery && query != "" {
		separator := "?"
		if strings.Contains(location, "?") {
			separator = "&"
		}
		location += separator + urlpath.EscapeNonASCII(query)
	}
	if strings.HasPrefix(location, "/") { // so that no "//" from the client names another host
		location = o.request.Origin() + location
	}
	return location
}

// Refuses reports whether the reply turns the client away: with a status of 4xx, or for a limit.
func (r *Reply) Refuses() bool { return r.Status/100 == 4 || r.Header["Retry-After"] != nil }

// Summary describes the reply for a log.
func (r *Reply) Summary() string { return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Title)) }
