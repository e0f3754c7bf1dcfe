package live

import (
	"context"
	"slices"
	"strconv"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// statusHeader has the status whose page is wanted, under the name that ingress-nginx's error backends read.
const statusHeader = "X-Code"

// tellBackup says which page is wanted.
func (o *Outgoing) tellBackup(fields []upstream.Field, backup *routes.BackendOptions, status int) []upstream.Field {
	code := routes.HeaderEdit{Name: statusHeader, Value: expand.Fixed(strconv.Itoa(status))}
	return editFields(fields, append(slices.Clip(backup.Request.Headers), code), o.values())
}

// ErrorPage returns the backup's page for a status, or nil if the route has none or the backup does not give it.
func (o *Outgoing) ErrorPage(ctx context.Context, status int, isBackends bool) *Reply {
	if o.plan == nil || o.options.Backup != nil || o.backup() < 0 {
		return nil
	}
	backup := &o.selected.Route.Action.Backends[o.backup()]
	if rule := backup.Options.Backup; !slices.Contains(rule.Statuses, status) || isBackends && rule.SparesBackend {
		return nil
	}
	if backup.Options.Backup.OnlyPages {
		return o.errorBackendPage(ctx, backup, status, isBackends)
	}
	s := o.newSubrequest(o.request.Method, o.tellBackup(o.appendAppFields(nil), backup.Options, status))
	s.Pool, s.Host, s.Target, s.wantsBody = o.plan.poolOf(&backup.Backend), o.request.Host, "/"+o.request.Query, true
	answer, err := s.send(ctx)
	if err != nil {
		o.Report("error_page", err)
		return nil
	}
	return &Reply{Page: pages.Page{Status: answer.Status}, Header: answer.Header, Body: answer.Body}
}
