package gatewayapi

import "regexp"

// variable finds those of nginx, Envoy and HAProxy, and what a regular expression has captured.
var variable = regexp.MustCompile(`\$\{?[a-z][a-z_]{2}|(^|/)\$\{?\d\}?($|/)|%[A-Z][A-Z_]{2,}(\(.*\))?%|%\[[a-z]`)

// noteVariable tells of a text that was written for another proxy. It does not quote that, which may be a secret.
func (d *ruleReader) noteVariable(what, text string) {
	if d.opts.Offline && variable.MatchString(text) {
		d.settings.Note("%s: %.200s seems to have a variable, and is sent as it is written; Gateway API has no variables",
			d.field, what)
	}
}
