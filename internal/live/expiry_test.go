package live

import (
	"net/http"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/test/kit"
)

func TestADailyExpiryIsTheNextSuchTimeInUTC(t *testing.T) {
	now := time.Date(2026, time.March, 1, 14, 0, 0, 5, time.FixedZone("", 2*60*60))
	for hour, want := range map[time.Duration]string{
		15: "Sun, 01 Mar 2026 15:00:00 GMT max-age=10800",
		12: "Mon, 02 Mar 2026 12:00:00 GMT max-age=86400",
		0:  "Mon, 02 Mar 2026 00:00:00 GMT max-age=43200",
	} {
		h := http.Header{}
		setExpiry(h, &routes.Expiry{From: routes.FromMidnight, After: hour * time.Hour}, now)
		kit.Equal(t, "the header", h.Get("Expires")+" "+h.Get("Cache-Control"), want)
	}
}
