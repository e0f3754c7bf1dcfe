package watch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/watch/manifest"
	"github.com/gateway/gateway/internal/watch/store"
)

// A packedFile is the objects of one manifest, as the store keeps them.
type packedFile struct {
	path      string
	items     []store.Item
	documents int
}

func (s *Sources) packFile(file *manifest.File) *packedFile {
	packed := &packedFile{path: file.Path, documents: file.Documents}
	for _, object := range file.Objects {
		namespace := object.GetNamespace()
		if namespace == "" || len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace) {
			packed.items = append(packed.items, pack(object))
		}
	}
	return packed
}

// SetFiles makes the objects in the files stand in for the gateway's own
// cluster. It changes nothing if an object is there twice.
func (s *Sources) SetFiles(files []*manifest.File) error {
	packed := make([]*packedFile, len(files))
	for i, file := range files {
		packed[i] = s.packFile(file)
	}
	return s.setPacked(packed)
}

func (s *Sources) setPacked(files []*packedFile) error {
	var items []store.Item
	paths := map[store.Key]string{}
	for _, file := range files {
		for _, item := range file.items {
			key := item.Key()
			if other, twice := paths[key]; twice {
				return fmt.Errorf("%s: %s %s is also in %s; rename or remove one", file.path, key.Kind, key.Object, other)
			}
			paths[key] = file.path
		}
		items = append(items, file.items...)
	}
	source := s.source("")
	source.mu.Lock()
	defer source.mu.Unlock()
	source.Store.Replace(store.Key{}, items)
	source.synced = true
	s.Changed.Send()
	return nil
}

// manifests keeps the last good content of each file.
type manifests struct {
	sources *Sources
	paths   []string
	reader  livefile.Reader
	files   map[string]*manifestFile
	clash   error // between the files as they are
	logged  error
}

type manifestFile struct {
	digest [sha256.Size]byte
	good   *packedFile
	err    error // about its present content
}

// AddManifests reads files and folders, and fails if any is bad. The result
// follows them until ctx ends; from then on a bad file keeps its last good objects.
func (s *Sources) AddManifests(ctx context.Context, paths []string) (follow func(), err error) {
	for _, folder := range manifest.UnreadFolders(paths) {
		s.Unread(folder, "this folder is not read; give it with another --manifests")
	}
	m := &manifests{sources: s, paths: paths}
	if err := m.read(); err != nil {
		return nil, err
	}
	m.reader.SetImpatient()
	s.Metrics.SetWatchUp("", "manifests", true)
	return func() { livefile.Watch(ctx, m.readAndReport, paths...) }, nil
}

func (m *manifests) readAndReport() {
	err := m.read()
	switch {
	case err != nil && (m.logged == nil || err.Error() != m.logged.Error()):
		m.sources.Log.Error("a manifest cannot be used; its last good routes stay in force", "error", err)
	case err == nil && m.logged != nil:
		m.sources.Log.Info("the manifests are good again")
	}
	m.logged = err
	m.sources.Metrics.SetWatchUp("", "manifests", err == nil)
}

func (m *manifests) read() error {
	var paths []string
	for _, path := range m.paths {
		found, err := m.reader.List(filepath.Clean(path), manifest.List)
		if err != nil {
			return err
		}
		paths = append(paths, found...)
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	changed := m.files == nil || len(paths) != len(m.files)
	files := map[string]*manifestFile{}
	var good []*packedFile
	var failures []error
	for _, path := range paths {
		file := m.reread(path)
		files[path] = file
		changed = changed || file != m.files[path]
		failures = append(failures, file.err)
		if file.good != nil {
			good = append(good, file.good)
		}
	}
	m.files = files
	if changed {
		m.clash = m.sources.setPacked(good)
	}
	return errors.Join(append(failures, m.clash)...)
}

// reread returns what is known of the file already, if it has not changed.
func (m *manifests) reread(path string) *manifestFile {
	last := m.files[path]
	text, err := m.reader.ReadText(path, manifest.MaxBytes)
	next := &manifestFile{digest: sha256.Sum256([]byte(text))}
	if last != nil && last.digest == next.digest && (err == nil || last.err != nil) {
		return last
	}
	if last != nil {
		next.good = last.good
	}
	if err != nil {
		next.err = fmt.Errorf("%s: %w", path, err)
		return next
	}
	if text == "" && next.good != nil && next.good.documents > 0 {
		// This is how a file looks between a writer's opening it and writing.
		next.err = fmt.Errorf("%s: the file is empty; to withdraw its routes, delete it or leave a comment in it", path)
		return next
	}
	file, err := manifest.Reader{GatewayAPI: m.sources.GatewayAPI}.Parse(path, text)
	if err != nil {
		next.err = err
		return next
	}
	for _, note := range file.Unread() {
		m.sources.Unread(path, note)
	}
	next.good = m.sources.packFile(file)
	return next
}
