package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/wake"
)

const (
	// recordKey is the entry of the ConfigMap. Its value is a JSON array of routes.Entry.
	recordKey = "claims.json"
	// maxRecordBytes is within the 1 MiB of a ConfigMap. Past it, the latest claims are left out.
	maxRecordBytes = 900 << 10
	// The pauses after a write that succeeded, and after one that failed.
	writePause, failurePause = 100 * time.Millisecond, 2 * time.Second
)

// RecordName names the ConfigMap of a class's contested claims.
func RecordName(class string) string { return "gateway-claims-" + class }

// A Record is the ConfigMap in which replicas share their record of contested claims.
// A write succeeds only on top of the version that was read, so the first replica to see a contest settles it.
type Record struct {
	client  *kube.Client
	name    routes.Object
	log     *slog.Logger
	changed wake.Signal // tells the reader
	due     wake.Signal // tells the writer

	mu        sync.Mutex
	isSettled bool  // it has been read once, or the API server has refused that
	failure   error // of the last try to read it
	// latest is the ConfigMap as it now is, and read as Read last gave it. Each is nil for none.
	latest, read *corev1.ConfigMap
	wanted       routes.Record
	isWanted     bool
}

// NewRecord returns one that sends changed when another replica has written. Call Run.
func NewRecord(client *kube.Client, name routes.Object, changed wake.Signal, log *slog.Logger) *Record {
	return &Record{client: client, name: name, log: log, changed: changed, due: wake.New()}
}

// Run reads and writes until ctx ends.
func (r *Record) Run(ctx context.Context) {
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { r.keepWritten(ctx) })

	kube.Follow(ctx, r.client.ConfigMaps, kube.Follower[*corev1.ConfigMap, *corev1.ConfigMap]{
		Namespace: r.name.Namespace,
		Name:      r.name.Name,
		Keep:      func(object *corev1.ConfigMap) *corev1.ConfigMap { return object.DeepCopy() },
		Replace:   func(all []*corev1.ConfigMap) { r.set(cmp.Or(all...)) },
		Put:       r.set,
		Delete:    func(*corev1.ConfigMap) { r.set(nil) },
		State:     r.setFailure,
	})
}

func (r *Record) set(latest *corev1.ConfigMap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest, r.isSettled = latest, true
	r.changed.Send()
}

func (r *Record) setFailure(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isRefused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if isRefused && r.failure == nil {
		r.log.Error("the record of contested hosts cannot be read, so after a restart the oldest object has each",
			"error", err)
	}
	r.failure, r.isSettled = err, r.isSettled || isRefused
	r.changed.Send()
}

// Read implements build.SharedRecord.
func (r *Record) Read() (record routes.Record, changed bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isSettled {
		return nil, false, cmp.Or(r.failure, errors.New("the record of contested hosts has not been read yet"))
	}
	if r.read == r.latest {
		return nil, false, nil
	}
	r.read, r.isWanted = r.latest, false
	record, err = ParseRecord(r.read)
	if err != nil {
		r.log.Error("the record of contested hosts is spoilt, and is written anew", "configmap", r.name, "error", err)
	}
	return record, true, nil
}

// ParseRecord reads the ConfigMap, which may be nil.
func ParseRecord(object *corev1.ConfigMap) (record routes.Record, err error) {
	if object == nil {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(object.Data[recordKey]), &record); err != nil {
		return nil, err
	}
	return record, nil
}

// Exists implements build.SharedRecord.
func (r *Record) Exists() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.read != nil
}

// Write implements build.SharedRecord.
func (r *Record) Write(record routes.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isWanted || !slices.Equal(record, r.wanted) {
		r.wanted, r.isWanted = record, true
		r.due.Send()
	}
}

func (r *Record) keepWritten(ctx context.Context) {
	var logged error
	for {
		select {
		case <-r.due:
		case <-ctx.Done():
			return
		}
		err, pause := r.write(ctx), writePause
		if err != nil && logged == nil && ctx.Err() == nil {
			r.log.Error("the record of contested hosts cannot be written; it is tried again and again", "error", err)
		}
		if logged = err; err != nil {
			pause = failurePause
			r.due.Send()
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (r *Record) write(ctx context.Context) error {
	r.mu.Lock()
	base, wanted, isWanted := r.read, r.wanted, r.isWanted
	r.mu.Unlock()

	text, isWhole := encodeRecord(wanted)
	if !isWanted || base != nil && base.Data[recordKey] == text {
		return nil
	}
	if !isWhole {
		r.log.Error("too many claims are contested to record them all; settle those that gateway routes lists")
	}
	next, write := base.DeepCopy(), r.client.ConfigMaps.Update
	if base == nil {
		next = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.name.Namespace, Name: r.name.Name}}
		write = r.client.ConfigMaps.Create
	}
	next.Data = map[string]string{recordKey: text}
	_, err := write(ctx, next)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil // the watch brings the other's, and a build then writes what is left
	}
	return err
}

// encodeRecord puts each entry on a line.
func encodeRecord(record routes.Record) (text string, isWhole bool) {
	lines, separator := []byte("["), "\n"
	for _, entry := range record {
		line, _ := json.Marshal(entry) // it has only texts and a number
		if len(lines)+len(line) > maxRecordBytes {
			return string(lines) + "\n]\n", false
		}
		lines = append(append(lines, separator...), line...)
		separator = ",\n"
	}
	return string(lines) + "\n]\n", true
}
