// Package kubestore keeps session records as custom resources.
package kubestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/session"
)

// These labels, and how their values are made, are a stored format.
const (
	subjectLabel = "gateway.internal/sub"
	sidLabel     = "gateway.internal/sid"
	browserLabel = "gateway.internal/browser"
	revokedLabel = "gateway.internal/revoked"
	personLabel  = "gateway.internal/person"
)

// checkedAnnotation is no field, so that it needs no new version of the resource's definition.
const checkedAnnotation = "gateway.internal/checked"

// revokedByAnnotation names the operator who set revokedLabel.
const revokedByAnnotation = "gateway.internal/revoked-by"

// personAnnotation holds a person's record as JSON. Like checkedAnnotation, it needs no new field.
const personAnnotation = "gateway.internal/person"

// Records implements session.Records in one namespace.
type Records struct {
	Client    *kube.Client
	Namespace string
}

// labelValue fits any text into the 63 characters of a label.
func labelValue(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:20])
}

func (r Records) object(record *session.Record) *kube.Session {
	labels := map[string]string{subjectLabel: labelValue(record.Owner.Subject)}
	if sid := record.Owner.ProviderSession; sid != "" {
		labels[sidLabel] = labelValue(sid)
	}
	if browser := record.Owner.Browser; browser != "" {
		labels[browserLabel] = labelValue(browser)
	}
	annotations := map[string]string{checkedAnnotation: record.Checked.UTC().Format(time.RFC3339)}
	if record.Person != nil {
		text, _ := json.Marshal(record.Person) // strings and times always encode
		labels, annotations = map[string]string{personLabel: "true"}, map[string]string{personAnnotation: string(text)}
	}
	return &kube.Session{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       r.Namespace,
			Name:            record.ID,
			ResourceVersion: record.Version,
			Labels:          labels,
			Annotations:     annotations,
		},
		Spec: kube.SessionSpec{User: record.User, Expires: metav1.NewTime(record.Expires), Sealed: record.Sealed},
	}
}

func recordOf(object *kube.Session) *session.Record {
	return &session.Record{
		ID:         object.Name,
		Version:    object.ResourceVersion,
		Generation: object.Generation,
		User:       object.Spec.User,
		Created:    object.CreationTimestamp.Time,
		Expires:    object.Spec.Expires.Time,
		Sealed:     object.Spec.Sealed,
		Revoked:    object.Labels[revokedLabel] != "",
		RevokedBy:  object.Annotations[revokedByAnnotation],
		Person:     personOf(object),
	}
}

// personOf returns nil for a session, and for a record that has been spoilt by hand.
func personOf(object *kube.Session) *session.Person {
	text, found := object.Annotations[personAnnotation]
	if !found {
		return nil
	}
	person := &session.Person{}
	if json.Unmarshal([]byte(text), person) != nil || person.ID() != object.Name {
		return nil
	}
	return person
}

func recordsOf(objects []*kube.Session) []*session.Record {
	records := make([]*session.Record, len(objects))
	for i, object := range objects {
		records[i] = recordOf(object)
		records[i].Checked, _ = time.Parse(time.RFC3339, object.Annotations[checkedAnnotation]) // it may have none
	}
	return records
}

func existing(object *kube.Session, err error) (*session.Record, error) {
	switch {
	case apierrors.IsNotFound(err):
		return nil, session.ErrEnded
	case apierrors.IsConflict(err):
		return nil, session.ErrConflict
	case err != nil:
		return nil, err
	}
	return recordOf(object), nil
}

// ErrUnusable means that the cluster has answered, and cannot keep sessions.
var ErrUnusable = errors.New("the cluster cannot keep sessions")

// Probe tries to write and to list a record, and stores nothing.
func (r Records) Probe(ctx context.Context) error {
	err := r.Client.Sessions.TryCreate(ctx, r.object(&session.Record{ID: "probe", Expires: time.Now()}))
	if err == nil {
		_, err = r.Find(ctx, session.Selector{Browser: "probe"})
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNoSessions) {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	return err
}

// Create implements session.Records.
func (r Records) Create(ctx context.Context, record *session.Record) (*session.Record, error) {
	object, err := r.Client.Sessions.Create(ctx, r.object(record))
	if apierrors.IsAlreadyExists(err) {
		return nil, session.ErrConflict
	}
	if err != nil {
		return nil, err
	}
	return recordOf(object), nil
}

// Get implements session.Records.
func (r Records) Get(ctx context.Context, id string) (*session.Record, error) {
	return existing(r.Client.Sessions.Get(ctx, r.Namespace, id))
}

// Update implements session.Records.
func (r Records) Update(ctx context.Context, record *session.Record) (*session.Record, error) {
	return existing(r.Client.Sessions.Update(ctx, r.object(record)))
}

// Delete implements session.Records.
func (r Records) Delete(ctx context.Context, id string) error {
	return r.Client.Sessions.Delete(ctx, r.Namespace, id)
}

// Revoke is Delete for an operator. It first marks the record, so that replicas log a revocation.
func (r Records) Revoke(ctx context.Context, id, actor string) error {
	mark, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": { // strings always encode
		"labels":      {revokedLabel: "true"},
		"annotations": {revokedByAnnotation: actor},
	}})
	_ = r.Client.Sessions.Patch(ctx, r.Namespace, id, "", mark) // the right to delete is enough to revoke
	return r.Delete(ctx, id)
}

// Find implements session.Records.
func (r Records) Find(ctx context.Context, selected session.Selector) ([]*session.Record, error) {
	var selector string
	switch {
	case selected.Browser != "":
		selector = browserLabel + "=" + labelValue(selected.Browser)
	case selected.ProviderSession != "":
		selector = sidLabel + "=" + labelValue(selected.ProviderSession)
	case selected.Subject != "":
		selector = subjectLabel + "=" + labelValue(selected.Subject)
	}
	objects, err := r.Client.Sessions.List(ctx, r.Namespace, selector)
	return recordsOf(objects), err
}

// Follow implements session.Records.
func (r Records) Follow(ctx context.Context, to session.Changes) {
	kube.Follow(ctx, r.Client.Sessions, kube.Follower[*kube.Session, *session.Record]{
		Namespace: r.Namespace,
		// A cache that lags could still hold a session that has been revoked.
		Consistent: true,
		Keep:       recordOf,
		Replace:    to.Replace,
		Put:        to.Put,
		Delete:     func(object *kube.Session) { to.Delete(object.Name) },
		State:      to.State,
	})
}
