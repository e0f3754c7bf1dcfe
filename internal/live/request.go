package live

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/wire/http1"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file makes the header that a backend gets.

// appendIdentity comes last, so that nothing of the client's or the route's can remove who is signed in.
func (o *Outgoing) appendIdentity(fields []upstream.Field) []upstream.Field {
	mayBeThere := o.decision.Session != nil && o.editsRequest(func(routes.HeaderEdit) bool { return true })
	o.runner.Decider.TellApp(o.request, o.decision, func(name, value string) {
		if mayBeThere {
			fields = editFields(fields, []routes.HeaderEdit{{Name: name}}, o.values())
		}
		fields = appendUnlessEmpty(fields, name, value)
	})
	return fields
}

// editsRequest reports whether the route, a guard or the backend has such an edit.
func (o *Outgoing) editsRequest(such func(routes.HeaderEdit) bool) bool {
	return slices.ContainsFunc(o.learnt.RequestHeaders, such) || slices.ContainsFunc(o.parts.Request.Headers, such) ||
		slices.ContainsFunc(o.options.Request.Headers, such)
}

// editFields applies edits to a request's header. An edit also removes other spellings of its name.
func editFields(fields []upstream.Field, edits []routes.HeaderEdit, values *expand.Values) []upstream.Field {
	var wanted [48]byte
	for i := range edits {
		edit := &edits[i]
		folded := header.AppendFolded(wanted[:0], edit.Name)
		fields = slices.DeleteFunc(fields, func(f upstream.Field) bool {
			return !edit.Append && header.FoldsTo(f.Name, folded)
		})
		if value := values.Field(edit.Value); value != "" {
			fields = append(fields, upstream.Field{Name: edit.Name, Value: value})
		}
	}
	return fields
}

func appendUnlessEmpty(fields []upstream.Field, name, value string) []upstream.Field {
	if value == "" {
		return fields
	}
	return append(fields, upstream.Field{Name: name, Value: value})
}

// appendAppFields adds the client's lines, how the request arrived, and the route's edits.
func (o *Outgoing) appendAppFields(fields []upstream.Field) []upstream.Field {
	r := o.request
	fields = o.appendClientFields(fields)
	if o.compression != nil {
		o.unmarkTags(fields)
	}
	chain := r.Peer.String()
	client := chain
	if r.TrustedPeer {
		if before := r.Header["X-Forwarded-For"]; len(before) > 0 {
			chain = strings.Join(before, ", ") + ", " + chain
		}
		client = r.ClientText()
	}
	fields = append(fields,
		upstream.Field{Name: "X-Forwarded-For", Value: chain},
		upstream.Field{Name: "X-Forwarded-Host", Value: r.Host},
		upstream.Field{Name: "X-Forwarded-Proto", Value: r.Scheme},
		upstream.Field{Name: "X-Forwarded-Port", Value: r.PortOrDefault()},
		upstream.Field{Name: "X-Request-Id", Value: r.ID})
	fields = appendUnlessEmpty(fields, "X-Real-Ip", client)
	fields = appendUnlessEmpty(fields, "X-Forwarded-Prefix", o.prefix)
	if o.parts.Request.DropUnderscores {
		fields = slices.DeleteFunc(fields, func(f upstream.Field) bool { return strings.Contains(f.Name, "_") })
	}
	fields = editFields(fields, o.learnt.RequestHeaders, o.values())
	fields = editFields(fields, o.parts.Request.Headers, o.values())
	if o.options.Backup != nil {
		return o.tellBackup(fields, o.options, http.StatusServiceUnavailable)
	}
	return editFields(fields, o.options.Request.Headers, o.values())
}

// appendClientFields adds those of the client's lines that may pass.
func (o *Outgoing) appendClientFields(fields []upstream.Field) []upstream.Field {
	r := o.request
	var listed []string
	for _, line := range r.Header["Connection"] {
		listed = appendListed(listed, line)
	}
	for line, values := range o.clientLines {
		field := upstream.Field{Name: line.Name, Spelling: line.Spelling, Value: values[line.Index]}
		var passes bool
		switch name := line.Name; {
		case line.Index > 0 && (name == "Cookie" || name == "Te"): // the first line has stood for all
		case name == "Cookie":
			field.Value = header.AppCookies(values)
			passes = field.Value != "" || values[0] == ""
		case name == "Te":
			field.Value, passes = "trailers", httpguts.HeaderValuesContainsToken(values, "trailers")
		case name == "Authorization" && o.decision.OwnsAuthorization:
		default:
			passes = o.mayPass(name) && !slices.Contains(listed, name)
		}
		if passes {
			fields = append(fields, field)
		}
	}
	return fields
}

// clientLines yields each line of the client's header with all values of its name, in their order if that is known.
func (o *Outgoing) clientLines(yield func(http1.Line, []string) bool) {
	for _, line := range o.Lines {
		if values := o.request.Header[line.Name]; line.Index < len(values) && !yield(line, values) {
			return
		}
	}
	if o.Lines != nil {
		return
	}
	for name, values := range o.request.Header {
		for i := range values {
			if !yield(http1.Line{Name: name, Index: i}, values) {
				return
			}
		}
	}
}

// mayPass reports whether a client's header may reach an app. Those that apps
// take for a proxy's word may not, however they are spelt.
func (o *Outgoing) mayPass(name string) bool {
	var buffer [48]byte
	folded := header.AppendFolded(buffer[:0], name)
	switch string(folded) {
	case "proxy", // CGI would make it HTTP_PROXY
		"xgatewaytoken",
		"forwarded", "xrealip", "xrequestid", "xscheme", "xscriptname",
		"xoriginalurl", "xoriginaluri", "xoriginalmethod", "xoriginalforwardedfor", "xrewriteurl":
		return false
	}
	if o.Trace.Withholds(folded) {
		return false
	}
	if header.IsFraming(folded) || header.IsIdentity(folded) || o.selected.Route.Policy.SetsHeader(folded) {
		return false
	}
	signsIn := o.selected.Route.Policy.Auth != routes.AuthNone
	for i := range o.selected.Stacked {
		policy := o.selected.Stacked[i].Route.Policy
		if policy.SetsHeader(folded) {
			return false
		}
		signsIn = signsIn || policy.Auth != routes.AuthNone || o.selected.Route.Policy.Check != nil
	}
	if signsIn && header.NamesSomeone(folded) {
		// Only in the listed spelling, since the proxy in front replaces no other.
		return o.request.TrustedPeer && slices.Contains(o.runner.TrustedHeaders, name)
	}
	return !bytes.HasPrefix(folded, []byte("xforwarded")) && !bytes.HasPrefix(folded, []byte("xauthrequest"))
}

// maxListed bounds the names that count in a Connection header, and so the work
// of comparing every header with them.
const maxListed = 32

// appendListed adds the headers that a Connection line declares to be for one hop.
func appendListed(names []string, line string) []string {
	if line == "keep-alive" {
		return names
	}
	for name := range strings.SplitSeq(line, ",") {
		if len(names) < maxListed {
			names = append(names, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	return names
}

// FilterTrailer returns the client's trailer, under the rules of its header.
func (o *Outgoing) FilterTrailer(sent http.Header) http.Header {
	var trailer http.Header
	for name, values := range sent {
		isValid := httpguts.ValidHeaderFieldName(name) && httpguts.ValidTrailerHeader(name)
		// A proxy in front replaces a header, and not a trailer of that name.
		mayPass := o.mayPass(name) && name != "Cookie" && !slices.Contains(o.runner.TrustedHeaders, name)
		isForName := func(edit routes.HeaderEdit) bool { return header.Fold(edit.Name) == header.Fold(name) }
		if isValid && mayPass && !o.editsRequest(isForName) {
			if trailer == nil {
				trailer = http.Header{}
			}
			trailer[name] = values
		}
	}
	return trailer
}
