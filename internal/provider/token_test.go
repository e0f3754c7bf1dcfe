package provider

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/test/kit"
)

var someGrant = session.Grant{Identity: session.Identity{Subject: "1"}, Tokens: session.Tokens{Refresh: "old"}}

func TestOnlyADefiniteRefusalEndsASessionOrRejectsACode(t *testing.T) {
	s := newStandIn(t)
	check := func(name string, handler http.HandlerFunc, want string) {
		s.on("/token", handler)
		p := s.replica()
		exchange := outcomeOf(p.Exchange(t.Context(), Attempt{}, "code"))
		kit.Equal(t, name, exchange+" "+outcomeOf(p.Refresh(t.Context(), someGrant)), want)
	}
	for want, replies := range map[string]map[int][]string{
		"rejected ended": {
			200: {"invalid_grant"}, 400: {"invalid_grant", "invalid_request", "interaction_required", ""},
			401: {"invalid_grant"}, 403: {"invalid_grant", "invalid_code", "access_denied"},
		},
		"failed failed": {
			400: {"invalid_client", "unauthorized_client", "unsupported_grant_type", "temporarily_unavailable"},
			401: {"invalid_client", ""}, 403: {""}, 404: {"", "Not Found"}, 408: {""}, 429: {"", "invalid_request"},
			500: {"", "invalid_grant"}, 503: {""},
		},
	} {
		for status, codes := range replies {
			for _, code := range codes {
				check(fmt.Sprint(status, " ", code), answer(status, fields{"error": code}), want)
			}
		}
	}
	check("an empty 400", answerText(http.StatusBadRequest, "", ""), "rejected ended")
	check("a proxy's page", answerText(http.StatusBadRequest, "text/html", "<h1>Bad Request</h1>"), "failed failed")
}

// postOnly refuses a secret in the header, and otherwise calls next. It logs the style of each call.
func postOnly(calls *kit.Log, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			_, _ = fmt.Fprint(calls, "basic ")
			answer(http.StatusUnauthorized, fields{"error": "invalid_client"})(w, r)
			return
		}
		_, _ = fmt.Fprint(calls, "post ")
		next(w, r)
	}
}

func TestAClientThatMayOnlyPostItsSecretIsLearntOnce(t *testing.T) {
	s := newStandIn(t)
	calls := &kit.Log{}
	s.on("/token", postOnly(calls, s.tokens("first", fields{"name": "ann"})))
	p := s.replica()
	signIn(t, p)
	grant := signIn(t, p)
	kit.Equal(t, "two sign-ins", calls.String(), "basic post post ")
	calls = &kit.Log{}
	s.on("/token", postOnly(calls, s.tokens("next", nil)))
	kit.Equal(t, "a refresh on a new replica", outcomeOf(s.replica().Refresh(t.Context(), grant)), "ok")
	grant.Tokens.SecretInBody = false
	kit.Equal(t, "the same, of an older record", outcomeOf(s.replica().Refresh(t.Context(), grant)), "ok")
	kit.Equal(t, "the two refreshes", calls.String(), "post basic post ")
	s.on("/token", postOnly(calls, answer(http.StatusBadRequest, nil)))
	kit.Equal(t, "a dead token on a new replica", outcomeOf(s.replica().Refresh(t.Context(), grant)), "ended")
}

func TestACodeIsSentAgainOnlyIfTheClientWasRefused(t *testing.T) {
	for name, tt := range map[string]struct {
		reply http.HandlerFunc
		sent  string
	}{
		"invalid_client":  {answer(http.StatusBadRequest, fields{"error": "invalid_client"}), "code code "},
		"invalid_grant":   {answer(http.StatusBadRequest, fields{"error": "invalid_grant"}), "code "},
		"invalid_request": {answer(http.StatusBadRequest, fields{"error": "invalid_request"}), "code "},
		"not allowed":     {answer(http.StatusBadRequest, fields{"error": "unauthorized_client"}), "code "},
		"502":             {answer(http.StatusBadGateway, nil), "code "},
		"no answer":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "code "},
	} {
		s := newStandIn(t)
		sent := &kit.Log{}
		s.on("/token", func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(sent, r.FormValue("code"), " ")
			tt.reply(w, r)
		})
		_, _ = s.replica().Exchange(t.Context(), Attempt{}, "code")
		kit.Equal(t, name, sent.String(), tt.sent)
	}
}

// lateTokens is a transport with no socket, which a synthetic clock needs. Its token endpoint takes 90 s.
type lateTokens struct{ http.Handler }

func (l lateTokens) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path == "/token" {
		select {
		case <-time.After(90 * time.Second):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	reply := httptest.NewRecorder()
	l.ServeHTTP(reply, request)
	return reply.Result(), nil
}

func TestOnlyARefreshOutlastsTheClientsTimeout(t *testing.T) {
	s := newStandIn(t)
	p := s.replica()
	p.transport.next = lateTokens{s}
	synctest.Test(t, func(t *testing.T) {
		s.on("/token", s.tokens("next", fields{"name": "ann"}))
		grant, err := p.Refresh(t.Context(), someGrant)
		kit.Equal(t, "a refresh", outcome(err)+" "+grant.Tokens.Refresh, "ok next")

		began := time.Now()
		kit.Equal(t, "a sign-in", outcomeOf(p.Exchange(t.Context(), Attempt{}, "code")), "failed")
		kit.Equal(t, "its wait", time.Since(began), 10*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		kit.Equal(t, "a refresh past its caller's deadline", outcomeOf(p.Refresh(ctx, someGrant)), "failed")
	})
}
