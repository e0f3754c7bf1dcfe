// Package watch follows clusters and manifest files, and keeps a store of each up to date.
package watch

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/internal/wake"
	"github.com/gateway/gateway/internal/watch/store"
)

// Config configures Sources.
type Config struct {
	// Namespaces, if any, are the only ones that are read.
	Namespaces []string
	// IngressClass is the class of the Ingress objects to read, or empty for none.
	IngressClass string
	// GatewayAPI has the objects of that API read too, in the gateway's own cluster.
	GatewayAPI bool
	// PolicyOnly says that no traffic is carried, so no EndpointSlice or Secret is read.
	PolicyOnly bool
	// Unread is told of each part of the manifests that seems meant for the gateway, but is not read.
	Unread func(path, why string)
	// WhileConnected, if set, runs beside each cluster's watches until ctx ends.
	WhileConnected func(ctx context.Context, source *Source, client *kube.Client)

	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Sources are the clusters and files that routes come from.
type Sources struct {
	Config
	// Changed is sent after any change to a source.
	Changed wake.Signal

	mu     sync.Mutex
	byName map[string]*Source
}

// New returns Sources with none in them.
func New(config Config) *Sources {
	return &Sources{Config: config, Changed: wake.New(), byName: map[string]*Source{}}
}

// All returns the sources by name. The name of the gateway's own cluster, and of manifests, is empty.
func (s *Sources) All() map[string]*Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byName)
}

// source returns the source with the name, adding it if it is new.
func (s *Sources) source(name string) *Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == nil {
		s.byName[name] = &Source{Name: name, Store: store.New(), used: map[store.Key]bool{}}
	}
	return s.byName[name]
}

func (s *Sources) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, name)
	s.Changed.Send()
}

// A Source is one cluster, or the manifests.
type Source struct {
	Name  string
	Store *store.Store

	isCluster atomic.Bool // is read while the store is locked, and so not under mu

	mu      sync.Mutex
	synced  bool
	cluster *cluster           // nil for manifests
	used    map[store.Key]bool // the Secrets and ConfigMaps that routes use
}

// Synced reports whether everything has been read once.
func (s *Source) Synced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.synced
}

// IsCluster reports whether the objects are a cluster's, and not those of manifests.
func (s *Source) IsCluster() bool { return s.isCluster.Load() }

// Failure returns why the cluster cannot be read, or nil.
func (s *Source) Failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster == nil {
		return nil
	}
	return s.cluster.failure()
}
