package signin

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/audit"
)

// This file lists a person's agents and terminals in the portal, and ends one of them.

const endHolderPath = "/apps/end"

// holdersOf is empty for a token, which may not see or end the others.
func (f *portalPage) holdersOf(ctx context.Context, r *request.Request, d *auth.Decision) (holders []pages.Holder) {
	if d.Credential != auth.Cookie {
		return nil
	}
	tokens, err := f.Store.TokensOf(ctx, &d.Session.Identity)
	if err != nil { // the apps are still worth showing
		f.Log.Warn("a user's tokens could not be listed", "user", d.User(), "error", err)
	}
	slices.SortFunc(tokens, func(a, b session.Token) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
	})
	for _, token := range tokens {
		holders = append(holders, pages.Holder{
			Name:         cmp.Or(token.Agent, "A terminal"),
			IsUnverified: token.Agent != "" && !token.IsVouched,
			Address:      token.Address,
			Since:        token.Created,
			End:          pages.Action{URL: f.hosts.at(originAsked(r), endHolderPath), Value: token.ID},
		})
	}
	return holders
}

func (f *portalPage) endHolder(ctx context.Context, w http.ResponseWriter, r *request.Request, id string) {
	d := f.Decider.DecideMember(ctx, r, f.cookies)
	if d.Reason == auth.Admitted && (r.IsCrossOrigin() || r.Hostname != f.hosts.home.host) {
		d.Reason = auth.CrossOrigin
	}
	if d.Reason != auth.Admitted {
		f.Refuse(w, r, &d)
		return
	}
	tokens, err := f.Store.TokensOf(ctx, &d.Session.Identity)
	if err != nil {
		f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
		return
	}
	for _, token := range tokens {
		if token.ID != id {
			continue
		}
		if err := f.Store.EndToken(ctx, &session.Ticket{ID: id, Created: token.Created}); err != nil {
			f.Refuse(w, r, &auth.Decision{Reason: auth.Unavailable, Cause: err})
			return
		}
		f.audit(r, audit.TokenEnded, "token ended", d.User(), id)
	}
	f.redirect(w, r, f.hosts.at(originAsked(r), portalPath))
}
