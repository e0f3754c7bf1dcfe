package provider

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gateway/gateway/internal/session"
)

// demandOptions ask the provider for a stronger or a more recent sign-in.
func (p *OIDC) demandOptions(at product, demand session.Demand) (options []oauth2.AuthCodeOption) {
	set := func(name, value string) { options = append(options, oauth2.SetAuthURLParam(name, value)) }
	if demand.MaxAge > 0 {
		set("max_age", strconv.Itoa(int(max(demand.MaxAge, time.Second).Seconds())))
	}
	switch {
	case len(demand.ACR) == 0:
	case at == entra: // it calls these authentication contexts, and takes one
		value, _ := json.Marshal(demand.ACR[0]) // a string always encodes
		set("claims", `{"id_token":{"acrs":{"essential":true,"value":`+string(value)+`}}}`)
	case at == keycloak || at == okta || at == google:
		set("acr_values", strings.Join(demand.ACR, " "))
	default:
		// The values are only a wish, and a provider that still knows the person may grant it by asking nothing.
		set("acr_values", strings.Join(demand.ACR, " "))
		set("prompt", p.chooseAccountPrompt(at))
	}
	return options
}

const maxACRValues, maxACRBytes = 8, 256

// authenticationIn reads how and when the person of a verified token signed in.
func authenticationIn(own claims) session.Authentication {
	values := slices.Concat(texts(own["acr"]), texts(own["acrs"]))
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) > maxACRBytes })
	found := session.Authentication{ACR: values[:min(len(values), maxACRValues)]}
	at, now := timeIn(own, "auth_time"), time.Now()
	switch {
	case at.After(now.Add(clockLeeway)): // it would count as recent for too long
	case at.After(now):
		found.At = now.UTC()
	default:
		found.At = at
	}
	return found
}

// timeIn returns the zero time for a claim that is missing.
func timeIn(own claims, name string) time.Time {
	seconds, err := json.Number(text(own[name])).Float64()
	if err != nil || seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
