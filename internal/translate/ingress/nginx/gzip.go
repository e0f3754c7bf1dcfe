package nginx

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

// gzipSettings are the gzip directives of one block. What is left at zero is inherited.
type gzipSettings struct {
	isOn, skipsHTTP10 *bool
	minLength         *int64
	types             []string
	skippedAgents     []*regexp.Regexp
	proxied           routes.Proxied
}

var gzipDirectives = []string{
	"gzip", "gzip_types", "gzip_min_length", "gzip_http_version", "gzip_proxied", "gzip_disable", "gzip_vary",
}

// nginxCompression is what "gzip on" alone comes to.
var nginxCompression = &routes.Compression{
	Types:       []string{"text/html"},
	MinLength:   20,
	LikeNginx:   true,
	SkipsHTTP10: true,
	Proxied:     routes.ProxiedOff,
}

var proxiedConditions = map[string]routes.Proxied{
	"off": routes.ProxiedOff, "any": routes.ProxiedAny, "auth": routes.ProxiedAuth, "expired": routes.ProxiedExpired,
	"no-cache": routes.ProxiedNoCache, "no-store": routes.ProxiedNoStore, "private": routes.ProxiedPrivate,
	"no_last_modified": routes.ProxiedNoLastModified, "no_etag": routes.ProxiedNoETag,
}

func (r *blockReader) readGzip(g *gzipSettings, name string, args []string) error {
	text := strings.ToLower(strings.Join(args, " "))
	isSwitch := text == "on" || text == "off"
	switch {
	case text == "":
		return errArguments
	case name == "gzip" && isSwitch:
		g.isOn = new(text == "on")
		if *g.isOn {
			r.differ("%s turns gzip on, which always adds Vary, and spares another origin's requests with a cookie",
				r.names[r.key])
		}
	case name == "gzip_vary" && isSwitch: // without Vary, a cache would give gzip to those who cannot read it
	case name == "gzip_types":
		g.types = append(g.types, strings.Fields("text/html "+text)...)
	case name == "gzip_min_length":
		size, err := parseSize(text)
		if err != nil {
			return errors.New("write a size such as 256 or 1k")
		}
		g.minLength = &size
	case name == "gzip_http_version" && (text == "1.0" || text == "1.1"):
		g.skipsHTTP10 = new(text == "1.1")
	case name == "gzip_proxied":
		return g.readProxied(strings.Fields(text))
	case name == "gzip_disable":
		return r.readSkippedAgents(g, args)
	default:
		return errArguments
	}
	return nil
}

func (g *gzipSettings) readProxied(words []string) error {
	for _, word := range words {
		condition, isKnown := proxiedConditions[word]
		if !isKnown {
			return errors.New("write off, any, auth, expired, no-cache, no-store, private, no_last_modified or no_etag")
		}
		g.proxied |= condition
	}
	return nil
}

func (r *blockReader) readSkippedAgents(g *gzipSettings, patterns []string) error {
	for _, text := range patterns {
		if text == "msie6" {
			text = `MSIE [4-6]\.`
		}
		// This look-ahead is in many copied configurations. Without it, one more browser of 2004 gets plain answers.
		pattern, err := r.parseRegexp("(?i)" + strings.TrimSuffix(text, "(?!.*SV1)"))
		if err != nil {
			return err
		}
		g.skippedAgents = append(g.skippedAgents, pattern)
	}
	return nil
}

// compressionOn returns that of the Ingress's paths on a host, given what gateway/compress and --compress come to.
// The annotation has the last word. The flag stands for the controller's use-gzip, which snippets build on.
func (s *Settings) compressionOn(host *Host, ours *routes.Compression) *routes.Compression {
	own, server := &s.snippet.gzip, &host.server.gzip
	if s.reader.Text(translate.Setting{Key: translate.CompressKey}) != "" {
		return ours
	}
	if !ptr.Deref(cmp.Or(own.isOn, server.isOn), ours != nil) {
		return nil
	}
	return own.applyTo(server.applyTo(cmp.Or(ours, nginxCompression)))
}

func (g *gzipSettings) applyTo(inherited *routes.Compression) *routes.Compression {
	if translate.UnlessZero(*g) == nil {
		return inherited
	}
	c := *inherited
	c.MinLength = ptr.Deref(g.minLength, c.MinLength)
	c.SkipsHTTP10 = ptr.Deref(g.skipsHTTP10, c.SkipsHTTP10)
	c.Proxied = cmp.Or(g.proxied, c.Proxied)
	if g.types != nil {
		c.Types = slices.Clip(g.types)
	}
	if g.skippedAgents != nil {
		c.SkippedAgents = slices.Clip(g.skippedAgents)
	}
	return &c
}
