package provider

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gateway/gateway/test/kit"
)

func with(base, more fields) fields {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func userAnswer(more fields) http.HandlerFunc {
	return answer(http.StatusOK, with(fields{"sub": "1"}, more))
}

func TestARefreshWithNoIDTokenFollowsTheUserEndpoint(t *testing.T) {
	ops, staff, roles := fields{"groups": "ops"}, fields{"groups": "staff"}, fields{"realm": fields{"roles": "dev"}}
	ann := fields{"name": "ann", "email": "ann@a.test", "email_verified": true}
	for _, tt := range []struct {
		name            string
		idToken, signIn fields
		refreshes       []fields
		olderRecord     bool
		want            string
	}{
		{"no change", ops, ops, []fields{ops}, false, "ann ann@a.test [ops]"},
		{"new groups", ops, ops, []fields{staff}, false, "ann ann@a.test [staff]"},
		{"the claim goes with the last group", ops, ops, []fields{{}}, false, "ann ann@a.test []"},
		{"the same, with a complete ID token", with(ops, roles), with(ops, roles), []fields{{}}, false, "ann ann@a.test []"},
		{"groups only at the endpoint", nil, ops, []fields{{}}, false, "ann ann@a.test []"},
		{"groups only in the ID token", ops, nil, []fields{{}, {}}, false, "ann ann@a.test [ops]"},
		{"one claim from each", with(ops, roles), ops, []fields{{}}, false, "ann ann@a.test [dev]"},
		{"a nested claim goes", with(ops, roles), roles, []fields{{}}, false, "ann ann@a.test [ops]"},
		{"a new name", nil, nil, []fields{{"name": "anne"}}, false, "anne ann@a.test []"},
		{"the same address", nil, nil, []fields{{"email": "ann@a.test"}}, false, "ann ann@a.test []"},
		{"a new address, not verified", nil, nil, []fields{{"email": "ann@b.test"}}, false, "ann  []"},
		{"no longer verified", nil, nil, []fields{with(ann, fields{"email_verified": false})}, false, "ann  []"},
		{"an older record, new groups", ops, ops, []fields{staff}, true, "ann ann@a.test [staff]"},
		{"an older record, ID token only", ops, nil, []fields{{}}, true, "ann ann@a.test [ops]"},
		{"an older record, endpoint only", nil, ops, []fields{{}}, true, "ann ann@a.test []"},
		{"an older record learns", ops, ops, []fields{ops, {}}, true, "ann ann@a.test []"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newStandIn(t)
			s.on("/token", s.tokens("first", with(ann, tt.idToken)))
			s.on("/userinfo", userAnswer(tt.signIn))
			grant := signIn(t, s.replica())
			if tt.olderRecord {
				grant.Tokens.UserInfoClaims = nil
			}
			s.on("/token", s.tokens("next", nil))
			for _, user := range tt.refreshes {
				s.on("/userinfo", userAnswer(user))
				grant = kit.Must(s.replica().Refresh(t.Context(), grant))
			}
			id := grant.Identity
			kit.Equal(t, "the identity", fmt.Sprint(id.User, " ", id.VerifiedEmail(), " ", id.Groups), tt.want)
		})
	}
}

func TestAFailingUserEndpointIsAnOutageThatKeepsTheNextToken(t *testing.T) {
	well, denied := userAnswer(nil), answer(http.StatusUnauthorized, nil)
	for name, tt := range map[string]struct {
		signIn, refresh http.HandlerFunc
		want            string
	}{
		"well":             {well, well, "ok"},
		"down":             {well, answer(http.StatusBadGateway, nil), "failed"},
		"not JSON":         {well, answerText(http.StatusOK, "text/html", "<p>"), "failed"},
		"newly denied":     {well, denied, "failed"},
		"always denied":    {denied, denied, "ok"},
		"for someone else": {well, userAnswer(fields{"sub": "2", "groups": "root"}), "ended"},
	} {
		ann := fields{"name": "ann", "groups": "ops"}
		for _, idToken := range []fields{nil, ann} {
			s := newStandIn(t)
			s.on("/token", s.tokens("first", ann))
			s.on("/userinfo", tt.signIn)
			old := signIn(t, s.replica())
			s.on("/token", s.tokens("next", idToken))
			s.on("/userinfo", tt.refresh)
			grant, err := s.replica().Refresh(t.Context(), old)
			kit.Equal(t, name, fmt.Sprint(outcome(err), grant.Identity.Groups, grant.Tokens.Refresh), tt.want+"[ops]next")
		}
	}
}

func TestASignInNeedsTheUserEndpointOnlyForMissingClaims(t *testing.T) {
	s := newStandIn(t)
	s.on("/userinfo", answer(http.StatusBadGateway, nil))
	kit.Equal(t, "with claims missing", outcomeOf(s.replica().Exchange(t.Context(), Attempt{}, "code")), "failed")
	s.on("/token", s.tokens("first", fields{"name": "ann", "email": "a@a.test", "groups": "a", "realm.roles": "b"}))
	kit.Equal(t, "with none missing", outcomeOf(s.replica().Exchange(t.Context(), Attempt{}, "code")), "ok")
}

func TestSignedUserInfoIsVerifiedAndRead(t *testing.T) {
	s := newStandIn(t)
	serve := func(key jose.JSONWebKey, more fields) {
		token := s.sign(key, with(fields{"groups": "ops", "exp": nil}, more))
		s.on("/userinfo", answerText(http.StatusOK, "application/jwt", token+"\n"))
	}
	for _, good := range []fields{nil, {"iss": nil, "aud": nil}, {"aud": []string{"api", "gateway"}}} {
		serve(s.key, good)
		kit.Equal(t, fmt.Sprint(good), fmt.Sprint(signIn(t, s.replica()).Identity.Groups), "[ops]")
	}
	for _, bad := range []fields{{"iss": "http://other.test"}, {"aud": "other"}, {"sub": "2"}} {
		serve(s.key, bad)
		kit.Equal(t, fmt.Sprint(bad), outcomeOf(s.replica().Exchange(t.Context(), Attempt{}, "code")), "failed")
	}
	serve(newKey("key"), nil)
	kit.Equal(t, "under another key", outcomeOf(s.replica().Exchange(t.Context(), Attempt{}, "code")), "failed")
}

func TestTheProvidersClockMayBeTwoMinutesBehind(t *testing.T) {
	s := newStandIn(t)
	for _, tt := range []struct {
		times fields
		want  string
	}{
		{fields{"iat": in(-90 * time.Second), "exp": in(-30 * time.Second)}, "ok"},
		{fields{"exp": in(-125 * time.Second)}, "failed"},
		{fields{"exp": nil}, "failed"},
		{fields{"nbf": in(4 * time.Minute)}, "ok"},
		{fields{"nbf": in(10 * time.Minute)}, "failed"},
	} {
		s.on("/token", s.tokens("first", with(tt.times, fields{"name": "ann"})))
		kit.Equal(t, fmt.Sprint(tt.times), outcomeOf(s.replica().Exchange(t.Context(), Attempt{}, "code")), tt.want)
	}
}
