package http2

import (
	"cmp"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"

	"github.com/gateway/gateway/internal/wire/http1"
)

// This file holds a request to RFC 9113, 8.2 and 8.3. Each function returns what is wrong with it, or "".
// That never has a value from it, which may be a secret.

const cookieSeparator = "; "

// pseudoFields are those that stand for HTTP/1's request line.
type pseudoFields struct{ method, scheme, authority, path string }

func (s *stream) buildRequest(fields []hpack.HeaderField) (problem string) {
	var line pseudoFields
	fields, problem = line.read(fields)
	if problem != "" {
		return problem
	}
	if problem := s.fillHeader(fields); problem != "" {
		return problem
	}
	r := &s.request
	hosts := r.Header["Host"]
	delete(r.Header, "Host")
	if len(hosts) == 1 {
		line.authority = cmp.Or(line.authority, hosts[0])
	}
	if len(hosts) > 1 || !httpguts.ValidHostHeader(line.authority) {
		return "it needs one valid host"
	}
	if te := r.Header["Te"]; len(te) > 1 || len(te) == 1 && te[0] != "trailers" && te[0] != "" {
		return `"te" may only be "trailers", once`
	}
	if httpguts.HeaderValuesContainsToken(r.Header["Expect"], "100-continue") {
		delete(r.Header, "Expect")
		s.awaitsContinue = !s.hasRequestEnded
	}
	if err := http1.AnnounceTrailer(r); err != nil {
		return err.Error()
	}
	return cmp.Or(line.fill(r), s.frameBody())
}

// read returns the fields that follow the pseudo ones.
func (p *pseudoFields) read(fields []hpack.HeaderField) (rest []hpack.HeaderField, problem string) {
	for i, f := range fields {
		var value *string
		switch f.Name {
		case ":method":
			value = &p.method
		case ":scheme":
			value = &p.scheme
		case ":authority":
			value = &p.authority
		case ":path":
			value = &p.path
		default:
			return fields[i:], "" // among those, a name with a colon is malformed
		}
		isRepeated := slices.ContainsFunc(fields[:i], func(former hpack.HeaderField) bool { return former.Name == f.Name })
		if isRepeated || f.Value == "" && f.Name != ":authority" {
			return nil, f.Name + " is empty, or one of two"
		}
		*value = f.Value
	}
	return nil, ""
}

func (p *pseudoFields) fill(r *http.Request) (problem string) {
	r.Method, r.Host, r.RequestURI = p.method, p.authority, p.path
	switch {
	case !httpguts.ValidHeaderFieldName(p.method):
		return "the method is missing or malformed"
	case p.method == http.MethodConnect:
		if p.scheme+p.path != "" || p.authority == "" {
			return "CONNECT needs an authority, and nothing else"
		}
		r.URL, r.RequestURI = &url.URL{Host: p.authority}, p.authority
		return ""
	case p.scheme != "https" && p.scheme != "http":
		return "the scheme is neither http nor https"
	}
	var err error
	r.URL, err = url.ParseRequestURI(p.path)
	if err != nil || p.path[0] != '/' && p.path != "*" {
		return "the path is missing or malformed"
	}
	return ""
}

// readField returns a field as HTTP/1 would give it, so that guards judge what a backend will read.
func readField(f hpack.HeaderField) (name, value, problem string) {
	name, isCommon := canonicalNames[f.Name]
	if !isCommon {
		if !httpguts.ValidHeaderFieldName(f.Name) || strings.ToLower(f.Name) != f.Name {
			return "", "", fmt.Sprintf("the name %.40q is malformed, or out of place", f.Name)
		}
		name = http.CanonicalHeaderKey(f.Name)
	}
	switch {
	case !httpguts.ValidHeaderFieldValue(f.Value):
		return "", "", fmt.Sprintf("the value of %.40q is malformed", f.Name)
	case isOfConnection(name):
		return "", "", fmt.Sprintf("%.40q has no place in HTTP/2", f.Name)
	}
	return name, textproto.TrimString(f.Value), ""
}

func (s *stream) fillHeader(fields []hpack.HeaderField) (problem string) {
	h, values := s.room.take(len(fields))
	s.request.Header = h
	var buffer [usualFields]string
	cookies := buffer[:0]
	for i, f := range fields {
		name, value, problem := readField(f)
		if problem != "" {
			return problem
		}
		values[i] = value
		if name == "Cookie" {
			cookies = append(cookies, value)
			if len(cookies) > 1 {
				continue
			}
		}
		if former := h[name]; former != nil {
			h[name] = append(former, value)
		} else {
			h[name] = values[i : i+1 : i+1]
		}
	}
	if len(cookies) > 1 {
		h["Cookie"][0] = strings.Join(cookies, cookieSeparator)
	}
	return ""
}

// frameBody reads the stated length, to which the frames are then held.
func (s *stream) frameBody() (problem string) {
	r := &s.request
	s.lacking = -1
	if stated := r.Header["Content-Length"]; stated != nil {
		length, err := strconv.ParseUint(stated[0], 10, 63)
		if err != nil || slices.ContainsFunc(stated, func(other string) bool { return other != stated[0] }) {
			return "the length is malformed, or one of two"
		}
		s.lacking, r.Header["Content-Length"] = int64(length), stated[:1]
	}
	switch {
	case !s.hasRequestEnded:
		r.ContentLength, r.Body = s.lacking, (*requestBody)(s)
	case s.lacking > 0:
		return "it has a length, and no body"
	default:
		r.Body = http.NoBody
	}
	return ""
}

// readTrailer keeps the fields for the body's reader, which gives the request those that were announced.
func (s *stream) readTrailer(fields []hpack.HeaderField) (problem string) {
	for _, f := range fields {
		name, value, problem := readField(f)
		if problem != "" {
			return problem
		}
		if !httpguts.ValidTrailerHeader(name) {
			return fmt.Sprintf("the trailer may not hold %.40q", f.Name)
		}
		s.trailer = append(s.trailer, http1.Field{Name: name, Value: value})
	}
	return ""
}
