package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

var vhostCharacters = regexp.MustCompile(`^[-\w.:$]+$`)

func (r *Reader) readHeaders(t *routes.Traffic) {
	t.Request.Host = read(r, "upstream-vhost", nil, func(text string) (expand.Text, error) {
		if !vhostCharacters.MatchString(text) {
			return nil, errors.New("write a host name, with a port if it needs one")
		}
		return r.newScope().parse(text)
	}, r.fail)
	t.Response.Headers = r.readHeaderMap("custom-headers", translate.ResponseEdit)
	t.Response.CookieDomain = read(r, "proxy-cookie-domain", nil, r.parseReplacement, r.warn)
	t.Response.CookiePath = read(r, "proxy-cookie-path", nil, r.parseReplacement, r.warn)
	if from, to := r.text("proxy-redirect-from"), r.text("proxy-redirect-to"); from != "off" && to != "off" && to != "" {
		t.Response.Location = read(r, "proxy-redirect-from", nil, func(string) (*routes.Replacement, error) {
			return r.parseReplacement(from + " " + to)
		}, r.warn)
	}
}

func (r *Reader) parseReplacement(text string) (*routes.Replacement, error) {
	words := strings.Fields(text)
	if text == "off" {
		return nil, nil
	}
	if len(words) != 2 || strings.HasPrefix(text, "~") || strings.Contains(text, ";") {
		return nil, errors.New("give the old text and the new, with no regular expression")
	}
	from, err := r.newScope().parse(strings.Trim(words[0], `"`))
	to, bad := r.newScope().parse(strings.Trim(words[1], `"`))
	return &routes.Replacement{From: from, To: to}, cmp.Or(err, bad)
}

// maxHeaderMapBytes bounds a ConfigMap of headers. Each Ingress parses it anew, as it may use $ingress_name.
const maxHeaderMapBytes = 32 << 10

// readHeaderMap reads the headers in the ConfigMap that a key names.
func (r *Reader) readHeaderMap(
	key string, edit func(string, expand.Text) (routes.HeaderEdit, error),
) []routes.HeaderEdit {
	return read(r, key, nil, func(text string) (edits []routes.HeaderEdit, err error) {
		headers, err := lookUp(r, text, r.others.ConfigMap)
		if err != nil {
			return nil, err
		}
		if len(headers.Data) > translate.MaxHeaderEdits {
			return nil, fmt.Errorf("it has more than %d headers; remove some", translate.MaxHeaderEdits)
		}
		size := 0
		for _, name := range slices.Sorted(maps.Keys(headers.Data)) {
			if size += len(name) + len(headers.Data[name]); size > maxHeaderMapBytes {
				return nil, fmt.Errorf("its headers are longer than %d KiB together; shorten them", maxHeaderMapBytes>>10)
			}
			value, err := r.newScope().parse(strings.TrimSpace(headers.Data[name]))
			e, bad := edit(name, value)
			if err := cmp.Or(err, bad); err != nil {
				return nil, fmt.Errorf("its header %.60q: %w", name, err)
			}
			edits = append(edits, e)
		}
		return edits, nil
	}, r.fail)
}

var (
	corsOrigin = regexp.MustCompile(`(?i)^[a-z][-a-z0-9+.]*://(\*\.)?[-a-z0-9.]+(:\d+)?$`)
	corsList   = regexp.MustCompile(`^[-\w]+(\s*,\s*[-\w]+)*,?$`)
)

func (r *Reader) readCORS() *routes.CORS {
	if !r.isOn("enable-cors") {
		return nil
	}
	list := func(key, otherwise string) expand.Text {
		return expand.Fixed(read(r, key, otherwise, func(text string) (string, error) {
			if !corsList.MatchString(text) && (key != "cors-expose-headers" || !strings.HasPrefix(text, "*")) {
				return "", errors.New("write names with commas between")
			}
			return strings.Join(strings.Fields(text), " "), nil
		}, r.ignore))
	}
	const usualHeaders = "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control," +
		"Content-Type,Range,Authorization"
	maxAge := read(r, "cors-max-age", 1728000, parseCount, r.ignore)
	headers := []routes.HeaderEdit{
		{Name: "Access-Control-Allow-Methods", Value: list("cors-allow-methods", "GET, PUT, POST, DELETE, PATCH, OPTIONS")},
		{Name: "Access-Control-Allow-Headers", Value: list("cors-allow-headers", usualHeaders)},
		{Name: "Access-Control-Max-Age", Value: expand.Fixed(strconv.Itoa(maxAge))},
	}
	if exposed := list("cors-expose-headers", ""); exposed != nil {
		headers = append(headers, routes.HeaderEdit{Name: "Access-Control-Expose-Headers", Value: exposed})
	}
	if read(r, "cors-allow-credentials", true, parseBool, r.fail) {
		headers = append(headers, sets("Access-Control-Allow-Credentials: true")...)
	}
	return &routes.CORS{Origins: r.readOrigins(), Headers: headers}
}

// readOrigins returns nil for any origin. A wrong item admits no one, where ingress-nginx would admit all.
func (r *Reader) readOrigins() *regexp.Regexp {
	const key = "cors-allow-origin"
	origins, _ := translate.SplitList(r.text(key)) // with none, any will do
	if len(origins) == 0 || slices.Contains(origins, "*") {
		return nil
	}
	var forms []string
	for _, origin := range origins {
		if corsOrigin.MatchString(origin) {
			forms = append(forms, strings.Replace(regexp.QuoteMeta(origin), `\*`, `[-a-z0-9]+`, 1))
		} else {
			r.Warn("%s has %.100q, which admits no one; write scheme://host, with no path", r.names[key], origin)
		}
	}
	allowed, err := r.Budget().Compile("(?i)^(?:"+strings.Join(forms, "|")+")$", translate.AnySteps)
	if err != nil {
		r.Warn("%s has %d origins, too many to match, so it admits none; list fewer, or use a wildcard",
			r.names[key], len(origins))
		return matchesNothing
	}
	return allowed
}
