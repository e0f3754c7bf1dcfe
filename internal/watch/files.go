package watch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/manifest"
)

// SetFiles makes the objects in the files stand in for the gateway's own
// cluster. It changes nothing if an object is there twice.
func (w *Watcher) SetFiles(files []*manifest.File) error {
	objects, paths := map[key]metav1.Object{}, map[key]string{}
	for _, file := range files {
		for _, object := range file.Objects {
			k := keyOf(object)
			if len(w.Namespaces) > 0 && k.kind != kindClass && !slices.Contains(w.Namespaces, k.Namespace) {
				continue
			}
			if other, twice := paths[k]; twice {
				return fmt.Errorf("%s: %s %s is also in %s; rename or remove one", file.Path, k.kind, k.Object, other)
			}
			objects[k], paths[k] = object, file.Path
		}
	}
	w.change(func() {
		if w.inventories[""] == nil {
			w.inventories[""] = newInventory(w.Options)
		}
		w.inventories[""].replace(func(key) bool { return true }, objects)
	})
	return nil
}

// manifests keeps the last good content of each file.
type manifests struct {
	watcher *Watcher
	path    string
	files   map[string]*manifestFile
	clash   error // between the files as they are
}

type manifestFile struct {
	digest [sha256.Size]byte
	good   *manifest.File
	err    error // about its present content
}

// AddManifests reads a file or folder, and fails if any of it is bad. The result
// follows it until ctx ends; from then on a bad file keeps its last good objects.
func (w *Watcher) AddManifests(ctx context.Context, path string) (follow func() error, err error) {
	m := &manifests{watcher: w, path: path}
	if err := m.read(); err != nil {
		return nil, err
	}
	w.Metrics.SetWatchUp("", "manifests", true)
	var logged error
	return func() error {
		return livefile.Watch(ctx, func() {
			err := m.read()
			switch {
			case err != nil && (logged == nil || err.Error() != logged.Error()):
				w.Log.Error("a manifest cannot be used; its last good routes stay in force", "error", err)
			case err == nil && logged != nil:
				w.Log.Info("the manifests are good again")
			}
			logged = err
			w.Metrics.SetWatchUp("", "manifests", err == nil)
		}, path)
	}, nil
}

func (m *manifests) read() error {
	paths, err := manifest.List(m.path)
	if err != nil {
		return err
	}
	files, changed := map[string]*manifestFile{}, m.files == nil || len(paths) != len(m.files)
	for _, path := range paths {
		files[path] = reread(path, m.files[path])
		changed = changed || files[path] != m.files[path]
	}
	m.files = files
	var good []*manifest.File
	var failures []error
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if failures = append(failures, files[path].err); files[path].good != nil {
			good = append(good, files[path].good)
		}
	}
	if changed {
		m.clash = m.watcher.SetFiles(good)
	}
	return errors.Join(append(failures, m.clash)...)
}

// reread returns last if the file has not changed.
func reread(path string, last *manifestFile) *manifestFile {
	text, err := livefile.ReadText(path, manifest.MaxBytes)
	next := &manifestFile{digest: sha256.Sum256([]byte(text))}
	if last != nil && last.digest == next.digest && (err == nil || last.err != nil) {
		return last
	}
	if err != nil {
		next.err = fmt.Errorf("%s: %w", path, err)
	} else {
		next.good, next.err = manifest.Parse(path, text)
	}
	if last == nil || last.good == nil {
		return next
	}
	if next.err == nil && text == "" && last.good.Documents > 0 {
		// This is how a file looks between a writer's opening it and writing.
		next.err = fmt.Errorf("%s: the file is empty; to withdraw its routes, delete it or leave a comment in it", path)
	}
	if next.err != nil {
		next.good = last.good
	}
	return next
}
