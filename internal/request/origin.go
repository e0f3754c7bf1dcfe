package request

// MayBeCrossOrigin is IsCrossOrigin for where a doubt must count as yes. It also holds for a browser that
// does not say where the request came from, and for a prefetch, which a page can cause under the site "none".
func (r *Request) MayBeCrossOrigin() bool {
	switch r.Get("Sec-Fetch-Site") {
	case "":
		return r.IsCrossOrigin() || r.IsFromBrowser() && r.Initiator() != r.Origin()
	case "none":
		return r.isPrefetch()
	}
	return r.IsCrossOrigin()
}
