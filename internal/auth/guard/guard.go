// Package guard has the kinds of guard: the rules, beside sign-in, that can refuse a request.
//
// A kind is one type that implements Guard. Once a translator puts it in a policy, it holds wherever
// auth is asked: in the proxy, forward-auth, TCP, subrequests, open streams, the portal and explain.
package guard

import (
	"context"
	"crypto/tls"
	"net/http"

	"github.com/gateway/gateway/internal/auth/clientcert"
	"github.com/gateway/gateway/internal/auth/password"
	"github.com/gateway/gateway/internal/cache"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// A Guard can only refuse.
type Guard interface {
	routes.Guard
	// Judge returns nil if the attempt passes. It does no I/O: it returns Pending if it would have to,
	// or if the attempt does not show what it needs.
	Judge(*Attempt) *Refusal
}

// A Slow guard is one that hashes or makes a call. Complete follows a Judge that was Pending.
type Slow interface {
	Guard
	Complete(context.Context, *Attempt) *Refusal
}

// An Attempt is all that guards know of a request, and what they learn.
type Attempt struct {
	expand.Values
	Proxy Proxy // nil unless the gateway carries the request itself
	*Checkers

	// The guards that the request has passed ask for these, beside the route's own edits.
	RequestHeaders, ResponseHeaders []routes.HeaderEdit
}

// A Proxy has the client's connection, and can call backends.
type Proxy interface {
	// TLS returns nil over plain HTTP.
	TLS() *tls.ConnectionState
	Ask(context.Context, *AuthServer, *expand.Values) (*ServerAnswer, error)
}

// Checkers remember what has been verified. All of a server's requests share them.
type Checkers struct {
	passwords    *password.Checker
	certificates *clientcert.Verifier
	answers      *cache.Cache[answerKey, keptAnswer]
}

// NewCheckers returns ones that remember nothing yet.
func NewCheckers() *Checkers {
	return &Checkers{password.NewChecker(), clientcert.NewVerifier(), newAnswerCache()}
}

// A Refusal is what a request gets that a guard does not pass.
type Refusal struct {
	Page       pages.Page
	Challenges []string // for WWW-Authenticate
	// The proxy gives either of these in place of the page.
	Answer  *routes.Answer
	Relayed *ServerAnswer

	Stage        Stage
	IsForAddress bool
}

// Pending is the Refusal of a guard that has yet to be completed. It stands wherever that cannot be done.
var Pending = &Refusal{Stage: AfterAnswers, Page: pages.Page{
	Status: http.StatusForbidden,
	Title:  "This request cannot be checked here",
	Detail: "The route has guards of its own, which only the gateway's proxy can apply.",
	Advice: "Send this page to whoever runs this site.",
}}

// A Stage says how much of a route a refused request still meets. Its backend it never does.
// The later stages are nginx's order, in which a redirect or a preflight is answered before access is checked.
type Stage uint8

// The stages.
const (
	BeforeRoute    Stage = iota // nothing of it
	BeforeAnswers               // its response headers and error pages
	AfterPreflight              // also its CORS
	AfterAnswers                // also its redirects and limits
)

// Judge is g.Judge, but refuses for a guard of a kind that cannot judge.
func Judge(g routes.Guard, a *Attempt) *Refusal {
	if judge, can := g.(Guard); can {
		return judge.Judge(a)
	}
	return Pending
}

// Complete returns the last word of a guard that was Pending.
func Complete(ctx context.Context, g routes.Guard, a *Attempt) *Refusal {
	if slow, is := g.(Slow); is && a.Proxy != nil {
		return slow.Complete(ctx, a)
	}
	return Pending
}

// KeepsStrangersOut is false for a guard that refuses only some, such as a list of denied addresses or bots.
func KeepsStrangersOut(g routes.Guard) bool {
	lenient, is := g.(interface{ LeavesPublic() bool })
	return !is || !lenient.LeavesPublic()
}
