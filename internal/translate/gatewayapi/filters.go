package gatewayapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

// readFilters fails the rule for one that it cannot apply, which may have been a guard.
func (d *ruleReader) readFilters(filters []v1.HTTPRouteFilter) {
	traffic, seen := &d.traffic, map[v1.HTTPRouteFilterType]bool{}
	for _, f := range filters {
		switch {
		case seen[f.Type] && f.Type != v1.HTTPRouteFilterRequestMirror:
			d.fail("it has two filters of type %s; keep one", f.Type)
		case f.Type == v1.HTTPRouteFilterRequestHeaderModifier && f.RequestHeaderModifier != nil:
			d.readRequestEdits(f.RequestHeaderModifier, &traffic.Request)
		case f.Type == v1.HTTPRouteFilterResponseHeaderModifier && f.ResponseHeaderModifier != nil:
			d.readResponseEdits(f.ResponseHeaderModifier, &traffic.Response.Headers)
		case f.Type == v1.HTTPRouteFilterRequestRedirect && f.RequestRedirect != nil:
			d.readRedirect(f.RequestRedirect)
		case f.Type == v1.HTTPRouteFilterURLRewrite && f.URLRewrite != nil:
			d.readHostname(f.URLRewrite.Hostname, &traffic.Request.Host)
			d.readRewrite(f.URLRewrite.Path)
		case f.Type == v1.HTTPRouteFilterRequestMirror && f.RequestMirror != nil:
			d.readMirror(f.RequestMirror)
		case f.Type == v1.HTTPRouteFilterCORS && f.CORS != nil:
			d.readCORS(f.CORS)
		case f.Type == v1.HTTPRouteFilterExternalAuth && f.ExternalAuth != nil:
			d.readExternalAuth(f.ExternalAuth)
		default:
			d.fail("the filter of type %.200q is not one that the gateway has, or lacks its settings; correct or remove it",
				f.Type)
		}
		seen[f.Type] = true
	}
	if seen[v1.HTTPRouteFilterRequestRedirect] && seen[v1.HTTPRouteFilterURLRewrite] {
		d.fail("it has both a RequestRedirect and a URLRewrite; keep one")
	}
}

func (d *ruleReader) readBackendFilters(filters []v1.HTTPRouteFilter) (options routes.BackendOptions) {
	for _, f := range filters {
		switch {
		case f.Type == v1.HTTPRouteFilterRequestHeaderModifier && f.RequestHeaderModifier != nil:
			d.readRequestEdits(f.RequestHeaderModifier, &options.Request)
		case f.Type == v1.HTTPRouteFilterResponseHeaderModifier && f.ResponseHeaderModifier != nil:
			d.readResponseEdits(f.ResponseHeaderModifier, &options.ResponseHeaders)
		case f.Type == v1.HTTPRouteFilterURLRewrite && f.URLRewrite != nil && f.URLRewrite.Path == nil:
			d.readHostname(f.URLRewrite.Hostname, &options.Request.Host)
		default:
			d.fail("a backendRef has a filter of type %.200q, and can change only headers and the hostname; "+
				"move it to the rule", f.Type)
		}
	}
	return options
}

func (d *ruleReader) requestEdit(name string, value expand.Text) (routes.HeaderEdit, error) {
	return translate.RequestEdit(name, value, d.Rule.Policy)
}

func (d *ruleReader) readRequestEdits(spec *v1.HTTPHeaderFilter, to *routes.RequestEdits) {
	translate.AddRequestEdits(to, d.readEdits(spec, d.requestEdit)...)
}

func (d *ruleReader) readResponseEdits(spec *v1.HTTPHeaderFilter, edits *[]routes.HeaderEdit) {
	*edits = append(*edits, d.readEdits(spec, translate.ResponseEdit)...)
}

func (d *ruleReader) readEdits(
	spec *v1.HTTPHeaderFilter, check func(string, expand.Text) (routes.HeaderEdit, error),
) (edits []routes.HeaderEdit) {
	add := func(name, value string, appends bool) {
		edit, err := check(name, expand.Fixed(value))
		if err != nil {
			d.fail("a filter changes the header %.200q: %v", name, err) // the value may be a secret
		}
		d.noteVariable("the header "+name, value)
		edit.Append = appends
		edits = append(edits, edit)
	}
	for _, name := range spec.Remove {
		add(name, "", false)
	}
	for _, h := range spec.Set {
		add(string(h.Name), h.Value, false)
	}
	for _, h := range spec.Add {
		add(string(h.Name), h.Value, true)
	}
	return edits
}

func (d *ruleReader) readHostname(name *v1.PreciseHostname, host *expand.Text) {
	if name == nil {
		return
	}
	parsed, port, ok := urlpath.SplitHost(string(*name))
	if !ok || port != "" {
		d.fail("a filter has the hostname %.200q; write a full name, with no port", *name)
	}
	*host = expand.Fixed(parsed)
}

// readPath returns the new path, escaped, and whether it replaces only the prefix that matched.
func (d *ruleReader) readPath(spec *v1.HTTPPathModifier) (escaped string, isPrefix bool) {
	text := spec.ReplaceFullPath
	isPrefix = spec.Type == v1.PrefixMatchHTTPPathModifier
	if isPrefix {
		text = spec.ReplacePrefixMatch
	}
	if text == nil || !isPrefix && spec.Type != v1.FullPathHTTPPathModifier {
		d.fail("a filter's path has the type %.200q; write ReplaceFullPath or ReplacePrefixMatch, with its field", spec.Type)
		return "/", false
	}
	if isPrefix && !d.onlyPrefixes {
		d.fail("ReplacePrefixMatch needs matches of type PathPrefix; change them, or use ReplaceFullPath")
	}
	d.noteVariable("the new path", *text)
	path, err := urlpath.ParsePath(cmp.Or(*text, "/"))
	if err != nil {
		d.fail("a filter has the path %.200q: %v", *text, err)
	}
	return urlpath.EscapePath(urlpath.Normal(path)), isPrefix
}

func (d *ruleReader) readRewrite(spec *v1.HTTPPathModifier) {
	if spec == nil {
		return
	}
	if d.Rule.Action.StripsPrefix() {
		d.fail("gateway/strip-prefix and a URLRewrite both change the path; remove one")
	}
	escaped, isPrefix := d.readPath(spec)
	path := urlpath.Normal(escaped)
	d.Rule.Action.Rewrite = &routes.Rewrite{Path: expand.Fixed(path), Under: cmp.Or(strings.TrimSuffix(path, "/"), "/")}
	if isPrefix {
		d.Rule.Action.Rewrite.Path = expand.Text{{Source: expand.Rebased, Text: escaped}}
	}
}

func (d *ruleReader) readRedirect(spec *v1.HTTPRequestRedirectFilter) {
	answer := routes.Answer{Status: ptr.Deref(spec.StatusCode, http.StatusFound), KeepQuery: spec.Path != nil,
		AfterGuards: true}
	if !routes.IsRedirect(answer.Status) {
		d.fail("the redirect's statusCode is %d; write 301, 302, 303, 307 or 308", answer.Status)
	}
	var number string
	if spec.Port != nil {
		number = strconv.Itoa(int(*spec.Port))
	}
	scheme, port := expand.Of(expand.Scheme), expand.Text{{Source: expand.PortSuffix, Text: number}}
	if spec.Scheme != nil {
		if *spec.Scheme != "http" && *spec.Scheme != "https" {
			d.fail("the redirect's scheme is %.200q; write http or https", *spec.Scheme)
		}
		scheme = expand.Fixed(*spec.Scheme)
		port = expand.Fixed(strings.TrimPrefix(urlpath.Origin(*spec.Scheme, "", number), *spec.Scheme+"://"))
	}
	host, path := expand.Of(expand.Hostname), expand.Of(expand.Target)
	d.readHostname(spec.Hostname, &host)
	if spec.Path != nil {
		escaped, isPrefix := d.readPath(spec.Path)
		path = expand.Fixed(escaped)
		if isPrefix {
			path = expand.Text{{Source: expand.Rebased, Text: escaped}}
		}
	}
	answer.Location = slices.Concat(scheme, expand.Fixed("://"), host, port, path)
	d.traffic.Answers = append(d.traffic.Answers, answer) // after gateway/redirect, which is for the whole route
}
