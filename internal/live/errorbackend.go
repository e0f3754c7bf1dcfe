package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file fetches the pages of gateway/error-backend. Unlike ingress-nginx's default backend, that
// never stands in for the app, and a client has no say in what it is asked for.

// errorBackendWait is short, since the client has often waited for the app already.
const errorBackendWait = 2 * time.Second

// errorPageHeaders are all that is taken from its answer.
var errorPageHeaders = []string{"Content-Type", "Content-Language", "Content-Encoding", "Content-Security-Policy"}

// errorBackendPage returns nil where the first answer is to stand.
func (o *Outgoing) errorBackendPage(ctx context.Context, from *routes.WeightedBackend, status int, isApps bool) *Reply {
	wasAdmitted := o.Pool != nil
	isForProgram := o.GRPC || isApps && !strings.Contains(o.request.Get("Accept"), "text/html")
	if !wasAdmitted || isForProgram || o.skipsFloor() {
		return nil
	}
	reply, err := o.askErrorBackend(ctx, from, status)
	if err != nil && ctx.Err() == nil {
		o.Report("error_page", err)
	}
	return reply
}

// skipsFloor reports whether the request is on a floor's public path. The error backend's own path may not be one.
func (o *Outgoing) skipsFloor() bool {
	return slices.ContainsFunc(o.selected.Stacked, func(layer routes.Selection) bool {
		policy := layer.Route.Policy
		return policy.IsFloor && layer.Public && policy.Auth != routes.AuthNone && o.decision.Session == nil
	})
}

func (o *Outgoing) askErrorBackend(ctx context.Context, from *routes.WeightedBackend, status int) (*Reply, error) {
	if o.runner.Table().Protects(&from.Backend) {
		return nil, fmt.Errorf("a route protects Service %s; name another in gateway/error-backend", from.Service)
	}
	fields := []upstream.Field{
		{Name: statusHeader, Value: strconv.Itoa(status)},
		{Name: "X-Request-Id", Value: o.request.ID},
	}
	for _, name := range []string{"Accept", "Accept-Language"} {
		fields = appendUnlessEmpty(fields, name, o.request.Get(name))
	}
	s := o.newSubrequest(http.MethodGet, fields)
	s.Pool, s.Host, s.Target = o.plan.poolOf(&from.Backend), o.request.Host, "/"
	s.timeout, s.wantsBody = errorBackendWait, true
	answer, err := s.send(ctx)
	if err != nil {
		return nil, err
	}
	if answer.Status != http.StatusOK && answer.Status != status || len(answer.Body) == 0 {
		return nil, fmt.Errorf("the error backend %s answered %d with %d bytes; have it answer GET / with 200 and a page",
			from.Service, answer.Status, len(answer.Body))
	}
	reply := &Reply{Page: pages.Page{Status: status}, Header: http.Header{}, Body: answer.Body}
	for _, name := range errorPageHeaders {
		if values := answer.Header[name]; values != nil {
			reply.Header[name] = values
		}
	}
	pages.Private(reply.Header, o.request.ID)
	return reply, nil
}
