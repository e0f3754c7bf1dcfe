package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/livefile"
)

// A clusterFolder turns clusters on and off as kubeconfig files come and go.
type clusterFolder struct {
	sources *Sources
	path    string
	reader  livefile.Reader
	members map[string]*member // by cluster name
	failure string             // of the last read, which has been logged
}

type member struct {
	digest [sha256.Size]byte
	stop   func() // nil if the file has never been usable
}

// AddClusterFolder adds a cluster for each kubeconfig file in a folder, named
// after the file. The result follows the folder until ctx ends.
func (s *Sources) AddClusterFolder(ctx context.Context, path string) (follow func(), err error) {
	f := &clusterFolder{sources: s, path: path, members: map[string]*member{}}
	if err := f.read(ctx); err != nil {
		return nil, err
	}
	f.reader.SetImpatient()
	return func() {
		defer func() {
			for _, m := range f.members {
				m.end()
			}
		}()
		livefile.Watch(ctx, func() {
			if err := f.read(ctx); err == nil {
				f.failure = ""
			} else if err.Error() != f.failure {
				f.failure = err.Error()
				s.Log.Error("the clusters stay as they are", "error", err)
			}
		}, path)
	}, nil
}

func (m *member) end() {
	if m.stop != nil {
		m.stop()
	}
}

func (f *clusterFolder) read(ctx context.Context) error {
	files, err := f.reader.List(f.path, livefile.List)
	if err != nil {
		return err
	}
	paths := map[string]string{}
	for _, path := range files {
		name := filepath.Base(path)
		for _, extension := range []string{".yaml", ".yml", ".json", ".conf", ".kubeconfig"} {
			name = strings.TrimSuffix(name, extension)
		}
		if other, taken := paths[name]; taken {
			return fmt.Errorf("%s and %s both name the cluster %q; rename or remove one", other, path, name)
		}
		paths[name] = path
	}
	for name, path := range paths {
		f.load(ctx, name, path)
	}
	for name, m := range f.members {
		if paths[name] == "" {
			m.end()
			delete(f.members, name)
			f.sources.remove(name)
			f.sources.Metrics.ForgetCluster(name)
			f.sources.Log.Info("cluster turned off", "cluster", name)
		}
	}
	return nil
}

func (f *clusterFolder) load(ctx context.Context, name, path string) {
	text, err := f.reader.ReadText(path, kube.MaxKubeconfigBytes)
	m, digest := f.members[name], sha256.Sum256([]byte(text))
	if m == nil {
		m = &member{}
		f.members[name] = m
	} else if m.digest == digest {
		return
	}
	m.digest = digest
	var client *kube.Client
	if err == nil {
		client, err = kube.ConnectFile(path)
	}
	if err != nil {
		f.sources.Log.Error("a kubeconfig file cannot be used; its last good version, if any, stays in force",
			"file", path, "error", err)
		if m.stop == nil {
			f.sources.Metrics.SetWatchUp(name, "routes", false)
		}
		return
	}
	m.end()
	ctx, cancel := context.WithCancel(ctx)
	wait := f.sources.AddCluster(ctx, name, client)
	m.stop = func() {
		cancel()
		wait()
	}
	f.sources.Log.Info("cluster turned on", "cluster", name)
}
