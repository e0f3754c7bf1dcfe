package nginx

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/routes"
)

// An expiresSetting is a block's expires directive.
type expiresSetting struct {
	isSet  bool
	expiry *routes.Expiry // nil for off
}

// or returns the block's own expiry, or else that of the block around it.
func (e expiresSetting) or(outer expiresSetting) *routes.Expiry {
	if e.isSet {
		return e.expiry
	}
	return outer.expiry
}

const (
	day  = 24 * time.Hour
	year = 365 * day
	// maxExpiry is nginx's own bound.
	maxExpiry = 68 * year
)

var errExpires = errors.New("write off, epoch, max, a time of up to 68 years such as 30d, -1 or modified 1h, " +
	"or a time of day such as @15h30m, with no variable")

func parseExpires(args []string) (*routes.Expiry, error) {
	text, expiry := strings.Join(args, " "), &routes.Expiry{}
	most, sign := maxExpiry, time.Duration(1)
	switch {
	case text == "off":
		return nil, nil
	case text == "epoch":
		return &routes.Expiry{From: routes.AtEpoch}, nil
	case text == "max":
		return &routes.Expiry{From: routes.AtMax}, nil
	case len(args) == 2 && args[0] == "modified":
		text, expiry.From = args[1], routes.FromLastModified
	case len(args) != 1:
		return nil, errExpires
	}
	switch {
	case strings.HasPrefix(text, "@") && len(args) == 1:
		text, expiry.From, most = text[1:], routes.FromMidnight, day
	case strings.HasPrefix(text, "-"):
		text, sign = text[1:], -1
	default:
		text = strings.TrimPrefix(text, "+")
	}
	after, err := parseTime(text, most)
	expiry.After = sign * after
	return expiry, err
}

// timeForm is a time as nginx writes it, such as "1h 30m". Its groups count in timeUnits.
var (
	timeForm = regexp.MustCompile(
		`^(?:(\d+)y *)?(?:(\d+)M *)?(?:(\d+)w *)?(?:(\d+)d *)?(?:(\d+)h *)?(?:(\d+)m *)?(?:(\d+)s?)?$`)
	timeUnits = []time.Duration{year, 30 * day, 7 * day, day, time.Hour, time.Minute, time.Second}
)

func parseTime(text string, most time.Duration) (total time.Duration, err error) {
	counts := timeForm.FindStringSubmatch(text)
	if counts == nil || text == "" {
		return 0, errExpires
	}
	for i, unit := range timeUnits {
		count, err := strconv.ParseInt("0"+counts[i+1], 10, 64)
		if err != nil || count > int64((most-total)/unit) {
			return 0, errExpires
		}
		total += time.Duration(count) * unit
	}
	return total, nil
}
