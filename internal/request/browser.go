package request

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
)

// isWebSocket looks at the key, since a front proxy drops Upgrade from a forward-auth check.
func (r *Request) isWebSocket() bool { return r.Get("Sec-Websocket-Key") != "" }

// IsRead reports whether the method is GET or HEAD.
func (r *Request) IsRead() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// IsPreflight reports whether a browser asks if another origin may send a request.
func (r *Request) IsPreflight() bool {
	return r.Method == http.MethodOptions && r.Get("Origin") != "" && r.Get("Access-Control-Request-Method") != ""
}

// documentAccept is how Accept begins when a browser loads a document, by the Fetch standard.
const documentAccept = "text/html,application/xhtml+xml,application/xml"

// IsNavigation reports whether the client could follow a redirect and complete a sign-in.
func (r *Request) IsNavigation() bool {
	if r.isWebSocket() || r.Get("Authorization") != "" || r.Get("X-Requested-With") == "XMLHttpRequest" || r.WantsBasic() {
		return false
	}
	if mode := r.Get("Sec-Fetch-Mode"); mode != "" {
		// A service worker that passes a navigation on with any option turns its mode into same-origin.
		// It keeps the Accept header, and still leaves a redirect to the tab.
		return mode == "navigate" || mode == "same-origin" && strings.HasPrefix(r.Get("Accept"), documentAccept)
	}
	// Browsers send no Sec-Fetch headers over plain HTTP.
	accept := strings.TrimSpace(r.Get("Accept"))
	if strings.Contains(accept, "text/html") {
		return r.IsRead() || r.IsFromBrowser()
	}
	return r.IsRead() && (accept == "" || accept == "*/*") && !r.isScriptFetch()
}

// IsPageLoad reports whether a browser, and not a script or a tool, navigates.
func (r *Request) IsPageLoad() bool { return r.IsFromBrowser() && r.IsNavigation() }

// IsFromBrowser reports whether the client calls itself a browser.
func (r *Request) IsFromBrowser() bool { return strings.HasPrefix(r.Get("User-Agent"), "Mozilla/") }

// IsTopLevel reports whether the answer goes to a browser's tab, and not to a frame, a script or a
// service worker. Over plain HTTP browsers do not say, and any request that could be counts.
func (r *Request) IsTopLevel() bool {
	destination := r.Get("Sec-Fetch-Dest")
	isPreload := r.Header["Service-Worker-Navigation-Preload"] != nil
	return r.IsNavigation() && (destination == "" || destination == "document") && !isPreload
}

// OpensPage reports whether a browser's tab loads a page by GET, and so loses nothing by a redirect.
func (r *Request) OpensPage() bool {
	return r.Method == http.MethodGet && r.loadsTab() && r.IsTopLevel() && !r.isPrefetch()
}

// MayFollowForm reports whether a page load may come from a form of this origin. One that is
// sent by GET has a query, and Chromium asks for a fresh answer in the redirects after a POST.
func (r *Request) MayFollowForm() bool {
	isOwn := r.Get("Sec-Fetch-Site") == "same-origin" || r.Initiator() == r.Origin()
	return isOwn && r.OpensPage() && (r.Query != "" || r.Get("Cache-Control") != "")
}

// loadsTab reports whether a browser navigates a tab. Over plain HTTP, a frame looks the same.
func (r *Request) loadsTab() bool {
	if mode := r.Get("Sec-Fetch-Mode"); mode != "" {
		destination := r.Get("Sec-Fetch-Dest")
		return mode == "navigate" && (destination == "" || destination == "document")
	}
	// A script may ask for HTML too, but only a navigation offers to upgrade.
	return r.IsFromBrowser() && r.Get("Upgrade-Insecure-Requests") != ""
}

// prefetchHeaders are the standard's, then those of Turbo and of older browsers.
var prefetchHeaders = []string{"Sec-Purpose", "X-Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"}

func (r *Request) isPrefetch() bool {
	return slices.ContainsFunc(prefetchHeaders, func(name string) bool { return r.Get(name) != "" })
}

// postsForm also holds for a form that a script or a service worker passes on.
func (r *Request) postsForm() bool {
	kind := r.Get("Content-Type")
	isForm := strings.HasPrefix(kind, "application/x-www-form-urlencoded") ||
		strings.HasPrefix(kind, "multipart/form-data")
	return r.Method == http.MethodPost && (isForm || r.loadsTab())
}

// isScriptFetch tells a page's fetch over plain HTTP from curl, which sends the same Accept header.
func (r *Request) isScriptFetch() bool {
	return r.IsFromBrowser() && (r.Get("Referer") != "" || r.Get("Origin") != "")
}

// IsCrossOrigin reports whether a page of another origin caused the request.
// A sibling subdomain counts, though SameSite cookies do not see it so.
func (r *Request) IsCrossOrigin() bool {
	switch r.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := r.Get("Origin")
		return origin != "" && origin != r.Origin()
	}
	return true
}

// HidesOrigin reports whether the browser has left open which page sent the request. Over
// plain HTTP it does so for a page's own forms too, under Referrer-Policy: no-referrer.
func (r *Request) HidesOrigin() bool {
	return r.Get("Origin") == "null" && r.Get("Sec-Fetch-Site") == ""
}

// ActsWithCookie reports whether the request can do more than following a link
// could: it has an unsafe method, or asks for an upgrade.
func (r *Request) ActsWithCookie() bool {
	return !r.IsRead() && r.Method != http.MethodOptions || r.isWebSocket() || r.Get("Upgrade") != ""
}

// IsCrossSiteLoad reports whether a page of another site frames or fetches the URL.
func (r *Request) IsCrossSiteLoad() bool {
	if r.Get("Sec-Fetch-Site") == "" {
		return r.IsCrossOrigin()
	}
	destination := r.Get("Sec-Fetch-Dest")
	link := r.Get("Sec-Fetch-Mode") == "navigate" && (destination == "" || destination == "document")
	return r.Get("Sec-Fetch-Site") == "cross-site" && !link
}

// Initiator returns the origin of the page that made the request, if the browser tells.
func (r *Request) Initiator() string {
	if origin := r.Get("Origin"); origin != "" {
		return origin
	}
	scheme, host, _ := urlpath.SplitURL(r.Get("Referer"))
	return scheme + "://" + host
}

// IsDeliberate reports whether the person made the request: by a tool, or by a link or form of this
// origin, and not by an image, a frame, a script or a prefetch. Sign-out asks for confirmation otherwise.
func (r *Request) IsDeliberate() bool {
	if r.IsCrossOrigin() || r.Method == http.MethodOptions || r.isPrefetch() {
		return false
	}
	isBrowser := r.IsFromBrowser() || r.Get("Sec-Fetch-Mode") != ""
	followsLink := r.Method == http.MethodGet && r.loadsTab()
	if isBrowser && !followsLink && !r.postsForm() {
		return false
	}
	if r.Get("Sec-Fetch-Site") != "" || r.Get("Origin") != "" {
		return true
	}
	// Over plain HTTP a browser may say nothing of where it came from.
	if referer := r.Get("Referer"); referer != "" || r.IsFromBrowser() {
		return strings.HasPrefix(referer, r.Origin()+"/")
	}
	return true
}
