package kube

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const leaseSeconds = 15

// A Lease picks one replica for work that should not be done twice but would do
// no harm if it were. It is taken only while there is such work. client-go's
// own election would bring in every API group.
type Lease struct {
	Client *Client
	Name   string
	Holder string

	mu        sync.Mutex
	heldUntil time.Time
	// Another replica's lease is timed by our own clock, from when we last saw it change.
	seenVersion string
	seenAt      time.Time
}

// NewLease returns a lease in the client's namespace, with a holder's name of its own.
func NewLease(client *Client, name string) *Lease {
	host, _ := os.Hostname() // only for whoever reads the lease
	return &Lease{Client: client, Name: name, Holder: host + "_" + rand.Text()}
}

// Hold takes or renews the lease, and reports whether this replica has it.
func (l *Lease) Hold(ctx context.Context) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.heldUntil) {
		return true, nil
	}
	write := l.Client.Leases.Update
	lease, err := l.Client.Leases.Get(ctx, l.Client.Namespace, l.Name)
	switch {
	case apierrors.IsNotFound(err):
		write = l.Client.Leases.Create
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.Client.Namespace, Name: l.Name}}
	case err != nil:
		return false, err
	case ptr.Deref(lease.Spec.HolderIdentity, "") != l.Holder:
		if lease.ResourceVersion != l.seenVersion {
			l.seenVersion, l.seenAt = lease.ResourceVersion, now
		}
		longIdle := lease.Spec.RenewTime == nil || now.Sub(lease.Spec.RenewTime.Time) > 4*leaseSeconds*time.Second
		if !longIdle && now.Sub(l.seenAt) < leaseSeconds*time.Second {
			return false, nil
		}
	}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &l.Holder,
		LeaseDurationSeconds: new(int32(leaseSeconds)),
		RenewTime:            &metav1.MicroTime{Time: now},
	}
	_, err = write(ctx, lease)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	l.heldUntil = now.Add(leaseSeconds * time.Second / 3)
	return true, nil
}
