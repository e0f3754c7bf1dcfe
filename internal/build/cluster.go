package build

import (
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress"
	"github.com/gateway/gateway/internal/translate/service"
	"github.com/gateway/gateway/internal/watch"
	"github.com/gateway/gateway/internal/watch/store"
)

var kindSlice = store.KindOf[discoveryv1.EndpointSlice]()

// translators are the kinds that declare rules. Each returns nil for an object that is gone or declares nothing.
var translators = map[string]func(l *lookups, name routes.Object) *routes.Declaration{
	routes.KindService: func(l *lookups, name routes.Object) *routes.Declaration {
		if object := store.Get[corev1.Service](l.view, name); object != nil {
			return service.Translate(object, l.previous, l, l.options)
		}
		return nil
	},
	routes.KindIngress: func(l *lookups, name routes.Object) *routes.Declaration {
		if object := store.Get[networkingv1.Ingress](l.view, name); object != nil {
			return ingress.Translate(object, l, l.options)
		}
		return nil
	},
}

// A cluster is the translation of one source.
type cluster struct {
	source   *watch.Source
	log      *slog.Logger
	options  translate.Options
	rules    *routes.Builder
	index    *index
	hosts    hosts
	policies policies
	floors   floors
	api      *apiState

	// stale are the objects that the translation under way is for.
	stale []store.Key
	// moved are the Services whose endpoints may have changed.
	moved []routes.Object
	// topology is the replica's. It stays zero for another cluster, whose zones and nodes are not ours.
	topology translate.Topology
	// lastSlices are good until the next changes are taken in. They may be nil.
	lastSlices *serviceSlices
	// pending are the Secrets and ConfigMaps that the last translation had to do without.
	// A table has already waited for those in awaited.
	pending, awaited map[store.Key]bool
}

func newCluster(source *watch.Source, options translate.Options, rules *routes.Builder, log *slog.Logger) *cluster {
	options.Cluster, options.Memo = source.Name, translate.NewMemo()
	return &cluster{
		source:  source,
		log:     log,
		options: options,
		rules:   rules,
		index:   newIndex(),
		hosts:   newHosts(),
		floors:  floors{},
		api:     newAPIState(),
	}
}

// translate translates the objects that have changed or read one that has.
func (c *cluster) translate() {
	// First, so that a Secret which arrives from here on counts as pending until it has been translated.
	c.pending = c.source.Pending()
	secrets := map[store.Key]bool{} // and ConfigMaps, that may have gained a first reader or lost the last
	c.source.Store.Read(func(view store.View) {
		c.findStale(view)
		// Gateways come first, as they may make their routes stale.
		for _, gateways := range []bool{true, false} {
			for _, key := range c.sortedStale() {
				if (key.Kind == routes.KindGateway) != gateways {
					continue
				}
				for _, read := range c.translateOne(view, key) {
					if watch.IsReadByName(read.Kind) {
						secrets[read] = true
					}
				}
			}
		}
		c.stale = nil
	})
	for secret := range secrets {
		isRead := c.index.isRead(secret)
		if !isRead {
			c.options.Memo.Forget(secret.Kind, secret.Object)
		}
		if c.source.Use(secret, isRead) {
			c.pending[secret] = true
		}
	}
}

// sortedStale has each object once. In order, neighbours in the trees are in the CPU's cache.
func (c *cluster) sortedStale() []store.Key {
	c.stale = distinct(c.stale)
	return c.stale
}

func distinct(keys []store.Key) []store.Key {
	slices.SortFunc(keys, store.Key.Compare)
	return slices.Compact(keys)
}

// addReaders takes each key once, since many objects can change one list that many others read.
func (c *cluster) addReaders(changed ...store.Key) {
	for _, key := range distinct(changed) {
		c.stale = slices.AppendSeq(c.stale, c.index.readersOf(key))
	}
}

// findStale finds the objects to translate, and the Services that have moved.
func (c *cluster) findStale(view store.View) {
	changes := view.TakeChanges()
	c.lastSlices = nil
	c.stale = slices.Grow(c.stale, len(changes))
	var changedLists []store.Key
	for _, key := range changes {
		if translators[key.Kind] != nil {
			c.stale = append(c.stale, key)
		} else if apiTranslators[key.Kind] != nil {
			c.stale = append(c.stale, key.Detached()) // the object is about to be replaced by one with its status
		}
		if key.Kind == kindSlice || key.Kind == routes.KindService {
			c.moved = append(c.moved, key.Object)
		}
		if key.Kind != routes.KindIngress { // what is kept of one goes with its description
			c.options.Memo.Forget(key.Kind, key.Object)
		}
		c.addReaders(key)
		changedLists = append(changedLists, c.api.forgetList(view, key)...)
	}
	c.addReaders(changedLists...)
	c.updateFloors(view, changes)
	var changedHosts []store.Key
	for _, key := range c.sortedStale() {
		if key.Kind != routes.KindIngress {
			continue
		}
		described := describeOrOutline(c.log, &lookups{view: view, options: c.options}, key)
		if changed, differs := c.hosts.set(key.Object, described); differs {
			c.options.Memo.Forget(key.Kind, key.Object)
			changedHosts = append(changedHosts, changed...)
		}
	}
	c.addReaders(changedHosts...)
}

// translateOne returns the objects that this one reads, or read until now. It adds to c.stale those that it makes so.
func (c *cluster) translateOne(view store.View, key store.Key) []store.Key {
	source := routes.SourceKey{Cluster: c.source.Name, Kind: key.Kind, Object: key.Object}
	l := &lookups{view: view, hosts: c.hosts, rules: c.rules, api: c.api, options: c.options}
	l.previous = c.rules.Declared(source)
	translation := translateOrClose(c.log, l, key)
	if apiTranslators[key.Kind] != nil {
		c.addReaders(c.api.set(source, translation)...)
	}
	declaration := translation.Declaration
	if d := declaration; d != nil && len(d.Rules)+len(d.Outcomes)+len(d.Ports) == 0 && d.Pinned == nil {
		declaration = nil
	}
	if declaration != nil {
		c.addFloors(l, declaration)
		c.policies.shareIn(declaration)
	}
	c.rules.Set(source, declaration)
	reads := slices.Clone(distinct(l.reads))
	return slices.Concat(c.index.set(key, reads), reads)
}

func (c *cluster) awaitsSecret() bool {
	for secret := range c.pending {
		if !c.awaited[secret] {
			return true
		}
	}
	return false
}

// stopAwaitingSecrets keeps a Secret that never comes from holding up later tables.
func (c *cluster) stopAwaitingSecrets() { c.awaited = c.pending }

func (c *cluster) readsPendingSecret(key routes.SourceKey) bool {
	isPending := func(read store.Key) bool { return c.pending[read] }
	return slices.ContainsFunc(c.index.reads[store.Key{Kind: key.Kind, Object: key.Object}], isPending)
}
