package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/session/kubestore"
	"github.com/gateway/gateway/internal/session/valkeystore"
)

// Store says where the shared store is.
type Store struct {
	config.Cluster
	SessionNamespace string `short:"n" placeholder:"NS" help:"Namespace of the store. Default: the pod's, else the context's."`
	SessionStore     string `default:"auto" enum:"auto,cookie,kubernetes,valkey" help:"The server's setting. With auto, the one that it publishes."`
	MoveSessionsFrom string `placeholder:"STORE" help:"The server's setting, likewise."`
	config.Valkey
}

// stored is a store, and what has been read of it.
type stored struct {
	session.Revocable
	place     string        // such as "namespace gateway"
	placeFlag string        // the one that chooses that
	client    *kube.Client  // nil with no cluster
	published *config.Facts // nil if the server's settings are not known

	sessions []*session.Record
	tokens   map[string]int // how many each session has, by its ID
	// people has at least the selected user and all who are restricted. After readPeople it has everyone.
	people  []*session.Record
	isInUse bool // some gateway keeps its sessions here
}

// connect reads no record yet.
func (s Store) connect(ctx context.Context) (*stored, error) {
	found := &stored{tokens: map[string]int{}}
	client, clusterErr := s.Connect("")
	if clusterErr == nil {
		s.SessionNamespace = cmp.Or(s.SessionNamespace, client.Namespace)
		found.client, found.published = client, publishedFor(ctx, client, s.SessionNamespace)
	}
	if err := s.agreeWith(found.published); err != nil {
		return nil, err
	}
	if clusterErr != nil && (s.SessionStore != config.ValkeyStore || s.MoveSessionsFrom != "") {
		return nil, clusterErr
	}
	found.Revocable = kubestore.Records{Client: client, Namespace: s.SessionNamespace}
	found.place, found.placeFlag = "namespace "+s.SessionNamespace, "--session-namespace"
	if s.SessionStore != config.ValkeyStore && s.MoveSessionsFrom == "" {
		return found, nil
	}
	server, err := s.ValkeyServer()
	switch valkey := valkeystore.NewRecords(server); s.MoveSessionsFrom {
	case config.ValkeyStore:
		found.Revocable = &session.Moving{From: valkey, To: found.Revocable}
	case config.KubernetesStore:
		found.Revocable = &session.Moving{From: found.Revocable, To: valkey}
		found.place = server.String()
	default:
		found.Revocable, found.place, found.placeFlag = valkey, server.String(), "--valkey-url"
	}
	return found, err
}

// agreeWith fills in the flags from the server's settings, if those are known, so that no command edits
// the wrong store.
func (s *Store) agreeWith(server *config.Facts) error {
	isAuto := s.SessionStore == config.AutoStore
	switch {
	case s.MoveSessionsFrom != "":
	case server == nil:
		if isAuto && s.HasValkey() {
			s.SessionStore = config.ValkeyStore
		}
	case isAuto || server.MovesSessionsFrom != "":
		s.SessionStore, s.MoveSessionsFrom = server.SessionStore, server.MovesSessionsFrom
	case (s.SessionStore == config.ValkeyStore) != (server.SessionStore == config.ValkeyStore):
		return fmt.Errorf("--session-store is %s, and the gateway's published settings say %s; leave the flag out",
			s.SessionStore, server.SessionStore)
	}
	return s.CheckStores(s.SessionStore, s.MoveSessionsFrom)
}

// publishedFor returns the settings of the server whose store has a namespace. It returns nil if it may not read
// them, or finds several that differ. It does not look in other namespaces, where a tenant may have made some.
func publishedFor(ctx context.Context, client *kube.Client, namespace string) (facts *config.Facts) {
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	for _, own := range slices.Compact([]string{namespace, client.Namespace}) {
		objects, err := client.ConfigMaps.List(ctx, own, config.SettingsLabel)
		if err != nil {
			if usual, err := client.ConfigMaps.Get(ctx, own, config.SettingsName("gateway")); err == nil {
				objects = []*corev1.ConfigMap{usual}
			}
		}
		for _, object := range objects {
			switch next := factsIn(object, namespace); {
			case next == nil:
			case facts != nil && (next.SessionStore != facts.SessionStore || next.MovesSessionsFrom != facts.MovesSessionsFrom):
				return nil
			default:
				facts = next
			}
		}
	}
	return facts
}

func factsIn(object *corev1.ConfigMap, sessionNamespace string) *config.Facts {
	published, err := config.ParsePublished(object)
	var named string
	if err != nil || json.Unmarshal(published.Flags["session-namespace"], &named) != nil || named != sessionNamespace {
		return nil
	}
	return &published.Facts
}

// read reads a user's sessions, or with "" everyone's. Those may then lack their sealed part.
func (s *stored) read(ctx context.Context, user string) error {
	valkey, isLarge := s.Revocable.(*valkeystore.Records)
	if !isLarge {
		records, err := s.Find(ctx, session.Selector{})
		s.take(user, records...)
		return err
	}
	if err := s.readRestricted(ctx, valkey, user); err != nil {
		return err
	}
	if !s.isInUse {
		return fmt.Errorf("no gateway keeps its sessions in %s; check --valkey-url and --session-store", s.place)
	}
	if user == "" {
		return valkey.EachSession(ctx, func(r *session.Record) bool { s.take("", r); return true })
	}
	records, err := valkey.OfUser(ctx, user)
	s.take(user, records...)
	return err
}

// readRestricted also reads the record of one user.
func (s *stored) readRestricted(ctx context.Context, valkey *valkeystore.Records, user string) error {
	records, err := valkey.Restricted(ctx)
	if err != nil {
		return err
	}
	s.take(user, records...)
	if user == "" || s.person(user).Name != "" {
		return nil
	}
	own, err := valkey.Get(ctx, (&session.Person{Name: user}).ID())
	if err == nil {
		s.take(user, own)
	} else if !errors.Is(err, session.ErrEnded) {
		return err
	}
	return nil
}

// readPeople, called after read, adds everyone's record. From Valkey, read takes only a few.
func (s *stored) readPeople(ctx context.Context) error {
	valkey, isLarge := s.Revocable.(*valkeystore.Records)
	if !isLarge {
		return nil
	}
	records, err := valkey.People(ctx)
	s.people = nil
	s.take("", records...)
	return err
}

func (s *stored) take(user string, records ...*session.Record) {
	for _, r := range records {
		if time.Now().After(r.Expires) {
			continue
		}
		s.isInUse = s.isInUse || r.Person == nil || time.Since(r.Person.SignedIn) < session.PresenceLasts
		switch id, isToken := session.SplitID(r.ID); {
		case r.Person != nil:
			s.people = append(s.people, r)
		case user != "" && r.User != user:
		case isToken:
			s.tokens[id]++
		default:
			s.sessions = append(s.sessions, r)
		}
	}
}

// actor is the operator's Kubernetes user name, or with no cluster their local one.
func (s *stored) actor(ctx context.Context) string {
	if s.client != nil {
		return s.client.Username(ctx)
	}
	if local, err := user.Current(); err == nil {
		return local.Username
	}
	return ""
}
