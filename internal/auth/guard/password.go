package guard

import (
	"context"
	"net/http"
	"reflect"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
)

// Password asks for HTTP Basic authentication.
type Password struct {
	Realm  string
	Hashes map[string]string // by user; each has passed password.CheckHash
	// Unread, in place of Hashes, names a Secret that a tool does not have.
	Unread string
}

// Judge implements Guard. Even a missing password is pending, so that the route's limits count each try.
func (*Password) Judge(*Attempt) *Refusal { return Pending }

// Complete implements Slow.
func (g *Password) Complete(ctx context.Context, a *Attempt) *Refusal {
	user, given, found := a.BasicCredentials()
	if hash, known := g.Hashes[user]; found && known {
		right, err := a.passwords.Matches(ctx, hash, given)
		if err != nil {
			return &Refusal{Page: pages.Page{Status: http.StatusServiceUnavailable, Title: "Your password was not checked",
				Detail: err.Error(), Advice: pages.TryAgain}}
		}
		if right {
			return nil
		}
	}
	return &Refusal{
		Page: pages.Page{Status: http.StatusUnauthorized, Title: "This app needs a user name and password",
			Text: "None were sent, or they are wrong.", Advice: "Try again, or ask the app's owner for yours."},
		Challenges: []string{`Basic realm="` + g.Realm + `"`},
	}
}

// Implies implements Guard.
func (g *Password) Implies(other routes.Guard) bool {
	wanted, is := other.(*Password)
	if !is || g.Unread != wanted.Unread {
		return false
	}
	if reflect.DeepEqual(g.Hashes, wanted.Hashes) { // which is quick for the users of one Secret
		return true
	}
	for user, hash := range g.Hashes {
		if wanted.Hashes[user] != hash {
			return false
		}
	}
	return true
}

func (*Password) String() string { return "a password" }
