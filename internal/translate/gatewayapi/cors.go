package gatewayapi

import (
	"cmp"
	"regexp"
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

const defaultMaxAge = 5 // seconds, as the API has it

var anyOrigin = regexp.MustCompile(`.`)

// readCORS echoes what a wildcard allows, since browsers take "*" literally when credentials are sent.
func (d *ruleReader) readCORS(spec *v1.HTTPCORSFilter) {
	cors := &routes.CORS{Origins: d.readOrigins(spec.AllowOrigins), OnlyPreflights: true}
	add := func(name string, value expand.Text) {
		edit, err := translate.ResponseEdit("Access-Control-"+name, value)
		if err != nil {
			d.fail("the CORS filter's %s: %v", name, err)
		}
		cors.Headers = append(cors.Headers, edit)
	}
	var credentials expand.Text
	if ptr.Deref(spec.AllowCredentials, false) {
		credentials = expand.Fixed("true")
	}
	add("Allow-Credentials", credentials)
	add("Allow-Methods", listOrEcho(spec.AllowMethods, "Access-Control-Request-Method"))
	add("Allow-Headers", listOrEcho(spec.AllowHeaders, "Access-Control-Request-Headers"))
	add("Expose-Headers", list(spec.ExposeHeaders))
	add("Max-Age", expand.Fixed(strconv.Itoa(int(cmp.Or(spec.MaxAge, defaultMaxAge)))))
	d.traffic.CORS = cors
}

func (d *ruleReader) readOrigins(origins []v1.CORSOrigin) *regexp.Regexp {
	const label = "any-labels"
	choices := []string{`[^\s\S]`} // which matches nothing
	for _, text := range origins {
		if text == "*" {
			return anyOrigin
		}
		origin, err := urlpath.ParseOrigin(strings.Replace(string(text), "://*", "://"+label, 1))
		if err != nil {
			d.fail("the CORS filter has the origin %.200q: %v", text, err)
		}
		choice := regexp.QuoteMeta(origin)
		if strings.Contains(string(text), "://*") {
			choice = strings.Replace(choice, label, `[a-z0-9.-]+`, 1)
		}
		choices = append(choices, choice)
	}
	allowed, err := d.settings.Budget().Compile("^(?:"+strings.Join(choices, "|")+")$", translate.AnySteps)
	if err != nil {
		d.fail("the CORS filter's %d origins are too many to match; list fewer, or use a wildcard", len(origins))
	}
	return allowed
}

func list[T ~string](items []T) expand.Text {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return expand.Fixed(strings.Join(texts, ", "))
}

func listOrEcho[T ~string](items []T, asked string) expand.Text {
	if slices.Contains(items, "*") {
		return expand.Text{{Source: expand.Header, Text: asked}}
	}
	return list(items)
}
