package nginx

import (
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// oauth2ProxyFacts says what oauth2-proxy puts in the headers of its answer. Its user is the subject.
// Its tokens are left out: an app gets those only where gateway/identity-headers asks for them.
var oauth2ProxyFacts = map[string]routes.Fact{
	"X-Auth-Request-User":               routes.FactSubject,
	"X-Auth-Request-Preferred-Username": routes.FactUser,
	"X-Auth-Request-Email":              routes.FactEmail,
	"X-Auth-Request-Groups":             routes.FactGroups,
}

// fillFromSession is for a key's edits where the gateway's sign-in has taken the auth server's place.
// The policy takes over the headers that a session can fill in. Each other one is only removed, and named.
func (r *Reader) fillFromSession(key string, edits []routes.HeaderEdit, policy *routes.Policy) {
	for i, edit := range edits {
		if !usesAuthAnswer(edit.Value) {
			continue
		}
		edits[i].Value = nil
		folded := header.Fold(edit.Name)
		fact, isUsual := oauth2ProxyFacts[edit.Value[0].Text]
		isUsual = isUsual && len(edit.Value) == 1 && edit.Value[0].Source == expand.AuthHeader
		switch {
		case policy.SetsHeader([]byte(folded)):
		case isUsual && !header.DescribesRequest(edit.Name):
			policy.Headers = append(policy.Headers, routes.IdentityHeader{Name: edit.Name, Folded: folded, Holds: fact})
		default:
			r.Warn("%s takes %s from the auth server, which is not asked, so the app no longer gets it; "+
				"if the app reads it, name it in gateway/identity-headers", r.names[key], edit.Name)
		}
	}
}
