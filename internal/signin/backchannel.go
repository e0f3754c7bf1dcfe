package signin

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/provider"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/session/audit"
)

// backChannelLogout ends the sessions that the provider names in a logout token.
func (f *logoutFlow) backChannelLogout(w http.ResponseWriter, r *request.Request, wire *http.Request) {
	refuse := func(status int, err error) {
		r.Log(f.Log, slog.LevelWarn, "back-channel logout refused", slog.String("error", err.Error()))
		f.Brand.Write(w, r, pages.Page{
			Status: status,
			Title:  "The logout token was not accepted",
			Advice: "The gateway's log gives the cause.",
		})
	}
	form := postedForm(w, wire)
	if f.Logouts == nil || !form.Has("logout_token") {
		refuse(http.StatusBadRequest, errors.New("expected a POST with a logout_token; "+
			"a forward-auth check has no body, so route this path to the gateway itself"))
		return
	}
	selected, err := f.Logouts.VerifyLogout(wire.Context(), form.Get("logout_token"))
	if err != nil && !errors.Is(err, provider.ErrUnavailable) {
		refuse(http.StatusBadRequest, err)
		return
	}
	if err == nil {
		err = f.Store.EndAll(wire.Context(), selected)
	}
	if err != nil {
		refuse(http.StatusServiceUnavailable, err)
		return
	}
	r.Log(f.Log, slog.LevelInfo, "back-channel logout", audit.EndedByProvider.Attr(),
		slog.String("subject", selected.Subject), slog.String("sid", selected.ProviderSession))
	pages.Private(w.Header(), r.ID)
	w.WriteHeader(http.StatusOK)
}
