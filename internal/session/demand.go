package session

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Demand is what a rule asks of a sign-in. The zero Demand asks nothing.
type Demand struct {
	ACR    []string      `json:"acr,omitempty"` // any one will do
	MaxAge time.Duration `json:"maxAge,omitempty"`
}

// MetBy returns the latest of a session's authentications that meets the demand, or nil.
func (d *Demand) MetBy(s *Session, now time.Time) *Authentication {
	for i := range s.Authentications {
		a := &s.Authentications[i]
		isStrong := len(d.ACR) == 0 || slices.ContainsFunc(a.ACR, func(acr string) bool {
			return slices.Contains(d.ACR, acr)
		})
		if isStrong && (d.MaxAge == 0 || now.Sub(a.At) < d.MaxAge) {
			return a
		}
	}
	return nil
}

// And returns a demand whose sign-in meets both. If no acr value does, it is the first, and the other must follow.
func (d *Demand) And(other *Demand) *Demand {
	both := &Demand{ACR: other.ACR, MaxAge: other.MaxAge}
	if len(d.ACR) > 0 {
		both.ACR = slices.DeleteFunc(slices.Clone(d.ACR), func(acr string) bool {
			return len(other.ACR) > 0 && !slices.Contains(other.ACR, acr)
		})
		if len(both.ACR) == 0 {
			return d
		}
	}
	if both.MaxAge == 0 || 0 < d.MaxAge && d.MaxAge < both.MaxAge {
		both.MaxAge = d.MaxAge
	}
	return both
}

func (d *Demand) String() string {
	text := "a sign-in"
	if len(d.ACR) > 0 {
		text += " with acr " + strings.Join(d.ACR, " or ")
	}
	if d.MaxAge > 0 {
		text += " within the last " + d.MaxAge.String()
	}
	return text
}

func (a Authentication) String() string {
	acr, at := "no acr", "no auth_time"
	if len(a.ACR) > 0 {
		acr = fmt.Sprintf("acr %.200q", strings.Join(a.ACR, " "))
	}
	if !a.At.IsZero() {
		at = "auth_time " + a.At.UTC().Format(time.RFC3339)
	}
	return acr + " and " + at
}
