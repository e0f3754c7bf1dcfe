package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const callTimeout = 5 * time.Second

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// A Resource reads and writes the objects of one kind. Its errors keep their API
// status, and a permission error names the missing RBAC rule.
type Resource[T any, P Object[T]] struct{ endpoint }

type endpoint struct {
	client        *rest.RESTClient
	parameters    runtime.ParameterCodec
	group, plural string
	heartbeat     *heartbeat
}

func (e endpoint) request(method, namespace string) *rest.Request {
	return e.client.Verb(method).NamespaceIfScoped(namespace, namespace != "").Resource(e.plural)
}

// IsNamespaceDeleted reports whether an object could not be created because its namespace is going, or has gone.
func IsNamespaceDeleted(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return false
	}
	isGone := apierrors.IsNotFound(err) && status.ErrStatus.Details.Kind == "namespaces"
	return isGone || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func (e endpoint) explain(err error, verb, subresource, namespace string) error {
	status, _ := err.(*apierrors.StatusError) //nolint:errorlint // the client returns it bare
	switch {
	case apierrors.IsForbidden(err) && !IsNamespaceDeleted(err):
		role := "a ClusterRole"
		if namespace != "" {
			role = "a Role in namespace " + namespace
		}
		return fmt.Errorf("missing RBAC: bind %s with the rule {apiGroups: [%q], resources: [%s], verbs: [%s]}: %w",
			role, e.group, strings.TrimSuffix(e.plural+"/"+subresource, "/"), verb, err)
	case e.group == sessionVersion.Group && apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(status):
		// Not wrapped, or callers would take it to mean that one session was not found.
		return ErrNoSessions
	}
	return err
}

func (r Resource[T, P]) call(
	ctx context.Context, request *rest.Request, verb, subresource, namespace string,
) (P, error) {
	object := P(new(T))
	if err := request.Timeout(callTimeout).Do(ctx).Into(object); err != nil {
		return nil, r.explain(err, verb, subresource, namespace)
	}
	return object, nil
}

// Get reads one object.
func (r Resource[T, P]) Get(ctx context.Context, namespace, name string) (P, error) {
	return r.call(ctx, r.request("GET", namespace).Name(name), "get", "", namespace)
}

// Create adds an object.
func (r Resource[T, P]) Create(ctx context.Context, object P) (P, error) {
	return r.call(ctx, r.request("POST", object.GetNamespace()).Body(object), "create", "", object.GetNamespace())
}

// TryCreate fails as Create would, and stores nothing.
func (r Resource[T, P]) TryCreate(ctx context.Context, object P) error {
	request := r.request("POST", object.GetNamespace()).Param("dryRun", metav1.DryRunAll).Body(object)
	_, err := r.call(ctx, request, "create", "", object.GetNamespace())
	return err
}

// Update replaces an object, if its resourceVersion is still the current one.
func (r Resource[T, P]) Update(ctx context.Context, object P) (P, error) {
	request := r.request("PUT", object.GetNamespace()).Name(object.GetName()).Body(object)
	return r.call(ctx, request, "update", "", object.GetNamespace())
}

// UpdateStatus is Update for an object's status. The rest of the object is ignored.
func (r Resource[T, P]) UpdateStatus(ctx context.Context, object P) error {
	request := r.request("PUT", object.GetNamespace()).Name(object.GetName()).Suffix("status").Body(object)
	_, err := r.call(ctx, request, "update", "status", object.GetNamespace())
	return err
}

// Apply creates an object, or sets its fields and removes those that only an earlier Apply had.
// The object must have its apiVersion and kind.
func (r Resource[T, P]) Apply(ctx context.Context, object P) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	request := r.request("PATCH", object.GetNamespace()).
		SetHeader("Content-Type", string(types.ApplyPatchType)).
		Name(object.GetName()).
		Param("fieldManager", "gateway").
		Param("force", "true").
		Body(body)
	_, err = r.call(ctx, request, "create, patch", "", object.GetNamespace())
	return err
}

// Patch applies a JSON merge patch to an object or, unless that is empty, to a subresource.
func (r Resource[T, P]) Patch(ctx context.Context, namespace, name, subresource string, patch []byte) error {
	request := r.request("PATCH", namespace).
		SetHeader("Content-Type", string(types.MergePatchType)).
		Name(name).
		Suffix(subresource).
		Body(patch)
	_, err := r.call(ctx, request, "patch", subresource, namespace)
	return err
}

// Delete removes an object. It succeeds if the object is already gone.
func (r Resource[T, P]) Delete(ctx context.Context, namespace, name string) error {
	result := r.request("DELETE", namespace).Name(name).Timeout(callTimeout).Do(ctx)
	err := r.explain(result.Error(), "delete", "", namespace)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// List reads the objects that have the labels, as they are now.
func (r Resource[T, P]) List(ctx context.Context, namespace, labelSelector string) ([]P, error) {
	options := &metav1.ListOptions{LabelSelector: labelSelector}
	request := r.request("GET", namespace).VersionedParams(options, r.parameters)
	list, err := request.Timeout(6 * callTimeout).Do(ctx).Get()
	if err != nil {
		return nil, r.explain(err, "list", "", namespace)
	}
	if position, err := meta.ListAccessor(list); err != nil || position.GetContinue() != "" {
		return nil, fmt.Errorf("the API server's answer is not a whole list of %s", r.plural)
	}
	var objects []P
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(P))
		return nil
	})
	return objects, err
}
