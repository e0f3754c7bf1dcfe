package metrics

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestRoutesPastTheLimitCountTogether(t *testing.T) {
	m := New()
	scrape := func() string {
		w := httptest.NewRecorder()
		m.Handler().ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
		return w.Body.String()
	}
	var all []*Route
	for i := range maxRoutes + 3 {
		all = append(all, m.Route(label(fmt.Sprint("team/app-", i))))
		all[i].Observe(200, time.Millisecond)
	}
	m.Unrouted().Observe(404, time.Millisecond)
	all[0].UpstreamError("timeout")
	text := scrape()
	kit.Equal(t, "series", strings.Count(text, "gateway_requests_total{"), maxRoutes+2)
	kit.Contains(t, text, `{code="200",route="other"} 3`, `{code="404",route="none"} 1`, `route="team/app-4999"`)

	all[0].Forget()
	all[maxRoutes].Forget()
	all[0].Observe(500, time.Millisecond)
	m.Route(label("team/new")).Observe(200, time.Millisecond)
	text = scrape()
	kit.Contains(t, text, `{code="200",route="team/new"} 1`, `{code="200",route="other"} 3`)
	kit.Omits(t, text, `"team/app-0"`)
}
