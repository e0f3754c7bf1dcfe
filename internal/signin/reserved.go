package signin

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/signin/terminalapi"
)

// The reserved paths, below the base path. The callback is the base path itself.
const (
	startPath       = "/start"
	fragmentPath    = "/fragment"
	handoffPath     = "/handoff"
	logoutPath      = "/logout"
	signedOutPath   = "/signed-out"
	backChannelPath = "/backchannel-logout"
	portalPath      = "/apps"
	keysPath        = "/jwks"
	resourcePath    = "/resource"
)

// Reserved reports whether an escaped path is the gateway's own. No such
// request ever reaches an app.
func (f *common) Reserved(escaped string) bool {
	path := urlpath.Canonical(escaped)
	base := f.Conventions.BasePath
	if f.Conventions.AllPaths {
		return urlpath.Under(path, base)
	}
	return path == base || path == base+logoutPath
}

// ServeReserved answers a request for a reserved path. The wire request gives
// only its context and body.
func (f *Flows) ServeReserved(w http.ResponseWriter, r *request.Request, wire *http.Request) {
	if len(f.Providers) == 0 {
		f.Refuse(w, r, &auth.Decision{Reason: auth.NoProvider})
		return
	}
	ctx := wire.Context()
	query := r.Parameters()
	if target, found := strings.CutPrefix(r.Target, f.Conventions.BasePath+resourcePath+"/"); found {
		f.describeResource(w, r, "/"+target)
		return
	}
	path := strings.TrimSuffix(urlpath.Canonical(r.Path)[len(f.Conventions.BasePath):], "/")
	if f.serveConsole(ctx, w, r, path) || f.agents.serve(w, r, wire, path) {
		return
	}
	switch path {
	case "":
		f.callback(ctx, w, r, query)
	case startPath:
		f.start(ctx, w, r, query)
	case fragmentPath:
		f.keepFragment(w, r, query)
	case handoffPath:
		f.acceptHandoff(ctx, w, r, query)
	case logoutPath:
		f.signOut.logout(ctx, w, r, query)
	case signedOutPath:
		f.signOut.signedOut(ctx, w, r, query)
	case backChannelPath:
		f.signOut.backChannelLogout(w, r, wire)
	case portalPath:
		f.ServePortal(ctx, w, r)
	case endHolderPath:
		f.endHolder(ctx, w, r, postedForm(w, wire).Get("value"))
	case terminalapi.UserInfoPath:
		f.userInfo(ctx, w, r)
	case keysPath:
		pages.JSON(w, r, f.Keys.Load().PublicKeys())
	case terminalapi.LoginPath:
		f.terminal.askToMint(ctx, w, r, query)
	case terminalapi.ConfirmPath:
		f.terminal.mint(ctx, w, r, postedForm(w, wire).Get("value"))
	case terminalapi.CodePath:
		f.Brand.Write(w, r, pages.TerminalCode)
	case terminalapi.DeclinePath:
		f.Brand.Write(w, r, pages.TerminalDeclined)
	case terminalapi.RedeemPath:
		f.terminal.redeemCode(w, r, postedForm(w, wire))
	case terminalapi.LogoutPath:
		f.terminal.endToken(ctx, w, r)
	default:
		d := f.Decider.Decide(ctx, auth.Attempt{Request: r, Who: f.Callers}, routes.Selection{})
		f.SignInOrRefuse(ctx, w, r, &d)
	}
}

func (f *Flows) userInfo(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	d := f.Decider.DecideMember(ctx, r, f.Callers)
	if isRenewalDue(d.Cause) {
		f.SignInOrRefuse(ctx, w, r, &d)
		return
	}
	if d.Reason != auth.Admitted {
		f.Refuse(w, r, &d)
		return
	}
	pages.JSON(w, r, struct {
		User     string    `json:"user"`
		Email    string    `json:"email"`
		Groups   []string  `json:"groups"`
		Expires  time.Time `json:"expires"`
		Machine  string    `json:"machine,omitempty"`
		Provider string    `json:"provider,omitempty"`
	}{
		d.User(), d.Session.VerifiedEmail(), append([]string{}, d.Session.Groups...), d.Session.Expires,
		d.Machine(), d.Session.Provider,
	})
}

const maxFormBytes = 64 << 10

// postedForm returns the fields of a POST, or none if it cannot be read.
func postedForm(w http.ResponseWriter, wire *http.Request) url.Values {
	wire.Body = http.MaxBytesReader(w, wire.Body, maxFormBytes)
	if wire.ParseForm() != nil {
		return nil
	}
	return wire.PostForm
}
