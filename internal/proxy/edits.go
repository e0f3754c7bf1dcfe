package proxy

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/expand"
	"github.com/gateway/gateway/internal/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/urlpath"
)

// editFields applies edits to a request's header. An edit also removes other spellings of its name.
func editFields(fields []upstream.Field, edits []routes.HeaderEdit, values *expand.Values) []upstream.Field {
	var wanted, got [48]byte
	for i := range edits {
		edit := &edits[i]
		folded := header.AppendFolded(wanted[:0], edit.Name)
		fields = slices.DeleteFunc(fields, func(f upstream.Field) bool {
			return !edit.Append && bytes.Equal(header.AppendFolded(got[:0], f.Name), folded)
		})
		if value := values.Field(edit.Value); value != "" {
			fields = append(fields, upstream.Field{Name: edit.Name, Value: value})
		}
	}
	return fields
}

// editRequest applies all that the route changes in a request's header.
func (c *controlled) editRequest(fields []upstream.Field) []upstream.Field {
	if c.DropUnderscores {
		fields = slices.DeleteFunc(fields, func(f upstream.Field) bool { return strings.Contains(f.Name, "_") })
	}
	fields = editFields(fields, c.authFields, &c.values)
	fields = editFields(fields, c.RequestHeaders, &c.values)
	if c.share != nil {
		fields = editFields(fields, c.share.RequestHeaders, &c.values)
	}
	if c.standby {
		fields = c.tellStandby(fields, http.StatusServiceUnavailable)
	}
	return fields
}

// editsRequest reports whether the route sets or removes a header, given its folded name.
func (c *controlled) editsRequest(folded string) bool {
	isFor := func(edit routes.HeaderEdit) bool { return header.Fold(edit.Name) == folded }
	return c != nil && (slices.ContainsFunc(c.RequestHeaders, isFor) || slices.ContainsFunc(c.authFields, isFor) ||
		c.share != nil && slices.ContainsFunc(c.share.RequestHeaders, isFor))
}

// editResponse makes the changes that are for every answer, the backend's or the gateway's own.
func (x *exchange) editResponse(h http.Header, status int) {
	if x.handler.HSTS != nil && x.request.Scheme == "https" {
		h["Strict-Transport-Security"] = x.handler.HSTS
	}
	c := x.controlled
	if c == nil {
		return
	}
	if c.CORS != nil && c.CORS.Origins != nil {
		h.Add("Vary", "Origin")
	}
	if origin := x.allowedOrigin(); origin != "" {
		h.Set("Access-Control-Allow-Origin", origin)
		c.editHeader(h, c.CORS.Headers, status)
	}
	if len(c.authCookies) > 0 && (routes.IsSuccess(status) || x.selected.Route.Policy.Guards.Server.AlwaysSetCookie) {
		for _, line := range c.authCookies {
			addCookie(h, line)
		}
	}
	c.editHeader(h, c.ResponseHeaders, status)
	if c.share != nil {
		c.editHeader(h, c.share.ResponseHeaders, status)
	}
}

func (c *controlled) editHeader(h http.Header, edits []routes.HeaderEdit, status int) {
	for i := range edits {
		edit := &edits[i]
		if edit.When == routes.OnSuccess && !routes.IsSuccess(status) ||
			edit.When == routes.OverHTTPS && c.values.Request.Scheme != "https" {
			continue
		}
		if !edit.Append {
			h[edit.Name] = nil // which also keeps net/http from making one up
		}
		switch value := c.values.Field(edit.Value); {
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

// replaceInResponse puts the public names in the place of those that the backend knows itself by.
func (c *controlled) replaceInResponse(h http.Header) {
	if c.Location != nil {
		for i, location := range h["Location"] {
			h["Location"][i] = c.replaceStart(location, c.Location)
		}
		for i, refresh := range h["Refresh"] {
			if at := strings.Index(urlpath.LowerASCII(refresh), "url="); at >= 0 {
				at += len("url=")
				h["Refresh"][i] = refresh[:at] + c.replaceStart(refresh[at:], c.Location)
			}
		}
	}
	if c.CookieDomain != nil || c.CookiePath != nil {
		for i, line := range h["Set-Cookie"] {
			h["Set-Cookie"][i] = c.replaceInCookie(line)
		}
	}
}

func (c *controlled) replaceStart(text string, r *routes.Replacement) string {
	if rest, found := strings.CutPrefix(text, c.values.Raw(r.From)); found {
		return c.values.URL(r.To) + rest
	}
	return text
}

func (c *controlled) replaceInCookie(line string) string {
	attributes := strings.Split(line, ";")
	for i := 1; i < len(attributes); i++ {
		name, value, _ := strings.Cut(attributes[i], "=")
		switch key := strings.ToLower(strings.TrimSpace(name)); {
		case key == "path" && c.CookiePath != nil:
			attributes[i] = name + "=" + c.replaceStart(value, c.CookiePath)
		case key == "domain" && c.CookieDomain != nil:
			if strings.EqualFold(strings.TrimPrefix(value, "."), strings.TrimPrefix(c.values.Raw(c.CookieDomain.From), ".")) {
				attributes[i] = name + "=" + c.values.URL(c.CookieDomain.To)
			}
		}
	}
	return strings.Join(attributes, ";")
}
