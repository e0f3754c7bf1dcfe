package live

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file makes the header that the client gets.

// TakeResponse adds the header of the backend's answer, with the public names in place of the backend's own.
func (o *Outgoing) TakeResponse(h http.Header, response *upstream.Response) {
	edits := &o.parts.Response
	CopyResponseHeader(h, withoutHidden(response.Header, edits.Hidden), "")
	if edits.Location != nil || o.prefix != "" {
		for i, location := range h["Location"] {
			h["Location"][i] = o.publicLocation(location)
		}
		for i, refresh := range h["Refresh"] {
			if at := strings.Index(urlpath.LowerASCII(refresh), "url="); at >= 0 {
				at += len("url=")
				h["Refresh"][i] = refresh[:at] + o.replaceStart(refresh[at:], edits.Location)
			}
		}
	}
	if edits.CookieDomain != nil || edits.CookiePath != nil {
		for i, line := range h["Set-Cookie"] {
			h["Set-Cookie"][i] = o.replaceInCookie(line, edits)
		}
	}
	o.setAffinityCookie(h, response.Endpoint)
}

func withoutHidden(fields upstream.Fields, hidden []string) upstream.Fields {
	if hidden == nil {
		return fields
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f upstream.Field) bool { return slices.Contains(hidden, f.Name) })
}

// EditResponse makes the changes that are for every answer, the backend's or the gateway's own.
func (o *Outgoing) EditResponse(h http.Header, status int) {
	if o.plan == nil {
		return
	}
	if cors := o.parts.CORS; cors != nil {
		if cors.Origins != nil {
			h.Add("Vary", "Origin")
		}
		if origin := o.allowedOrigin(); origin != "" {
			h.Set("Access-Control-Allow-Origin", origin)
			o.editHeader(h, cors.Headers, status)
		}
	}
	// A guard's redirect to sign in must not be kept.
	if expiry := o.parts.Response.Expiry; expiry != nil && routes.IsSuccess(status) && o.decision.Refusal == nil {
		setExpiry(h, expiry, time.Now())
	}
	o.editHeader(h, o.learnt.ResponseHeaders, status)
	o.editHeader(h, o.parts.Response.Headers, status)
	o.editHeader(h, o.options.ResponseHeaders, status)
}

// allowedOrigin returns the value for Access-Control-Allow-Origin, or "". The route must have CORS.
func (o *Outgoing) allowedOrigin() string {
	switch allowed, origin := o.parts.CORS.Origins, o.request.Get("Origin"); {
	case allowed == nil:
		return "*"
	case allowed.MatchString(origin):
		return origin
	}
	return ""
}

func (o *Outgoing) editHeader(h http.Header, edits []routes.HeaderEdit, status int) {
	for i := range edits {
		edit := &edits[i]
		if edit.When == routes.OnSuccess && !routes.IsSuccess(status) ||
			edit.When == routes.OverHTTPS && o.request.Scheme != "https" {
			continue
		}
		if !edit.Append {
			h[edit.Name] = nil // which also keeps net/http from making one up
		}
		switch value := o.values().Field(edit.Value); {
		case value == "":
		case edit.Name == "Set-Cookie":
			addCookie(h, value)
		default:
			h.Add(edit.Name, value)
		}
	}
}

// addCookie adds a tenant's Set-Cookie line, unless it is for one of the gateway's cookies.
func addCookie(h http.Header, line string) {
	if !header.IsOurCookie(line) {
		h.Add("Set-Cookie", line)
	}
}

func (o *Outgoing) replaceInCookie(line string, edits *routes.ResponseEdits) string {
	attributes := strings.Split(line, ";")
	for i := 1; i < len(attributes); i++ {
		name, value, _ := strings.Cut(attributes[i], "=")
		switch key := strings.ToLower(strings.TrimSpace(name)); {
		case key == "path":
			attributes[i] = name + "=" + o.replaceStart(value, edits.CookiePath)
		case key == "domain" && edits.CookieDomain != nil:
			if strings.EqualFold(strings.TrimPrefix(value, "."),
				strings.TrimPrefix(o.values().Raw(edits.CookieDomain.From), ".")) {
				attributes[i] = name + "=" + o.values().URL(edits.CookieDomain.To)
			}
		}
	}
	return strings.Join(attributes, ";")
}

// CopyResponseHeader adds a backend's header, less what frames the message or is
// for one hop, and any attempt on our cookies. Each name gets the given prefix.
func CopyResponseHeader(to http.Header, from upstream.Fields, prefix string) {
	var listed []string
	for _, f := range from {
		if f.Name == "Connection" {
			listed = appendListed(listed, f.Value)
		}
	}
	values := make([]string, len(from)) // one allocation for all
	for i, f := range from {
		switch f.Name {
		case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate",
			"Te", "Transfer-Encoding", "Upgrade", "Content-Length":
			continue
		case "Set-Cookie":
			if header.IsOurCookie(f.Value) {
				continue
			}
		}
		if slices.Contains(listed, f.Name) {
			continue
		}
		if name := prefix + f.Name; to[name] == nil {
			values[i] = f.Value
			to[name] = values[i : i+1 : i+1]
		} else {
			to[name] = append(to[name], f.Value)
		}
	}
}
