package translate

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/routes"
)

var errorBackendKey = Define("error-backend")

var errorBackendOptions = &routes.BackendOptions{Backup: &routes.ErrorPages{
	Statuses:  []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout},
	OnlyPages: true,
}}

// AddErrorBackend gives a rule, which has all its regular backends, that of gateway/error-backend.
// A mistake only warns, since the route works with the gateway's own pages.
func AddErrorBackend(r *Reader, rule *routes.Rule, others Objects, opts Options) {
	s, text, found := r.Lookup(errorBackendKey)
	if !found || !rule.Action.HasBackend() || rule.Policy.IsTunnel {
		return
	}
	backend, err := findErrorBackend(r, text, rule.ID.Source.Namespace, others, opts)
	if backends := rule.Action.Backends; backends[len(backends)-1].Option().Backup != nil {
		err = errors.New("ingress-nginx's default-backend is set too; remove one")
	}
	switch {
	case errors.Is(err, ErrNotInInput):
		r.Note("%s", Describe(s, text, err))
	case err != nil:
		r.Warn("%s; until then it has no effect", Describe(s, text, err))
	default:
		backup := routes.WeightedBackend{Backend: backend, Options: errorBackendOptions}
		rule.Action.Backends = append(slices.Clip(rule.Action.Backends), backup)
	}
}

func findErrorBackend(r *Reader, text, namespace string, others Objects, opts Options) (routes.Backend, error) {
	var none routes.Backend
	name, port, _ := strings.Cut(text, ":")
	if len(validation.IsDNS1123Label(name)) > 0 {
		return none, errors.New("write NAME or NAME:PORT, of a Service in the same namespace")
	}
	service := others.Service(routes.Object{Namespace: namespace, Name: name})
	switch {
	case service == nil && opts.Partial:
		return none, ErrNotInInput
	case service == nil:
		return none, fmt.Errorf("there is no such Service in namespace %q; create it, or correct the name", namespace)
	case service.Spec.ExternalName != "":
		return none, errors.New("an ExternalName Service can point anywhere; name one that has pods")
	case IsProtected(service, opts):
		return none, errors.New("that Service has sign-in or rules on access, which its pages would skip; " +
			"name one that has neither")
	}
	r.Budget().Spend(len(service.Spec.Ports))
	backend, err := BackendOf(service, port, opts)
	if err != nil && port == "" {
		return none, errors.New("it is not clear which TCP port of the Service is meant; write NAME:PORT")
	}
	ReadBackendProtocol(r.Apart().Reader(""), &backend, namespace, others, opts) // the route's settings are for its app
	return backend, err
}
