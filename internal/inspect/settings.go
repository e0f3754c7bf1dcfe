package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/forwardauth"
	"github.com/gateway/gateway/internal/inspect/reach"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/watch/manifest"
)

// settingsTimeout is short, since a command that reads only files may have a kubeconfig that leads nowhere.
const settingsTimeout = 10 * time.Second

// Server is the flags of a command that stands in for the server.
// Those that are not given come from what that publishes.
type Server struct {
	config.Routing
	Settings          string `placeholder:"FILE|off" help:"A saved copy of the settings that the server publishes, or off. Default: read them from the cluster."`
	SettingsNamespace string `placeholder:"NS" help:"The server's namespace. Default: the context's, else the one that has settings."`

	facts        *config.Facts // nil if no settings were found
	settingsNote string
}

// findSettings fills in the command's flags. It looks in the cluster unless manifests stand in for that.
func (s *Server) findSettings(ctx context.Context, command *kong.Context, source config.Source) error {
	var object *corev1.ConfigMap
	var err error
	switch {
	case s.Settings == config.Off, s.Settings == "" && source.ReadsFiles():
		s.settingsNote = "Settings: only the flags given. For the server's own, give --settings FILE."
		return nil
	case s.Settings != "":
		object, err = settingsIn(s.Settings)
	default:
		object, err = s.settingsInCluster(ctx, &source.Cluster, slices.Contains(config.GivenFlags(command), "class"))
	}
	if missing, is := errors.AsType[noSettings](err); is && s.SettingsNamespace == "" {
		s.settingsNote = fmt.Sprintf("Settings: only the flags given, since the server's are unknown: %v.", missing.error)
		return nil
	} else if err != nil {
		return err
	}
	return s.adopt(object, command)
}

// isUnknown reports whether a flag has only its default, where the server may have another value.
func (s *Server) isUnknown(command *kong.Context, flag string) bool {
	return s.facts == nil && !slices.Contains(config.GivenFlags(command), flag)
}

// noSettings says why the server's settings are unknown. The command may go on with its own flags.
type noSettings struct{ error }

func (s *Server) adopt(object *corev1.ConfigMap, command *kong.Context) error {
	published, err := config.ParsePublished(object)
	if err != nil {
		return err
	}
	overridden, err := published.Fill(command)
	if err != nil {
		return fmt.Errorf("ConfigMap %s/%s: %w", object.Namespace, object.Name, err)
	}
	s.facts = &published.Facts
	s.settingsNote = fmt.Sprintf("Settings: the server's, from the ConfigMap %s/%s", object.Namespace, object.Name)
	if s.Settings != "" {
		s.settingsNote += " in " + s.Settings
	}
	if len(overridden) > 0 {
		s.settingsNote += ", but for " + strings.Join(overridden, " and ")
	}
	s.settingsNote += "."
	return nil
}

func settingsIn(path string) (*corev1.ConfigMap, error) {
	file, err := manifest.Reader{}.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--settings: %w", err)
	}
	if len(file.Objects) == 1 {
		if object, is := file.Objects[0].(*corev1.ConfigMap); is {
			return object, nil
		}
	}
	return nil, fmt.Errorf("--settings: %s must hold one ConfigMap; save it with: "+
		"kubectl -n gateway get configmap %s -o yaml",
		path, config.SettingsName("gateway"))
}

func (s *Server) settingsInCluster(
	ctx context.Context, cluster *config.Cluster, hasClass bool,
) (*corev1.ConfigMap, error) {
	client, err := cluster.Connect("")
	if errors.Is(err, kube.ErrNoCluster) {
		return nil, noSettings{kube.ErrNoCluster}
	} else if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()

	name, first := config.SettingsName(s.Class), cmp.Or(s.SettingsNamespace, s.PublishNamespace(), client.Namespace)
	object, err := client.ConfigMaps.Get(ctx, first, name)
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return object, orNoSettings(err)
	}
	all, listErr := client.ConfigMaps.List(ctx, s.SettingsNamespace, config.SettingsLabel)
	if listErr != nil && s.SettingsNamespace == "" {
		usual, _, _ := strings.Cut(s.AuthService, "/")
		object, err = client.ConfigMaps.Get(ctx, usual, name)
		return object, orNoSettings(err)
	}
	all = slices.DeleteFunc(all, func(object *corev1.ConfigMap) bool { return hasClass && object.Name != name })
	switch {
	case len(all) == 1:
		return all[0], nil
	case len(all) > 1: // a tenant may have made one, so none is guessed
		return nil, fmt.Errorf("there are settings in %s/%s and in %s/%s; choose with --settings-namespace and --class",
			all[0].Namespace, all[0].Name, all[1].Namespace, all[1].Name)
	case s.SettingsNamespace != "":
		return nil, fmt.Errorf("--settings-namespace is %q: %w", s.SettingsNamespace, err)
	}
	return nil, noSettings{fmt.Errorf("no namespace has the ConfigMap %s", name)}
}

func orNoSettings(err error) error {
	if err == nil {
		return nil
	}
	return noSettings{err}
}

// forReach returns what package reach needs to know. With no settings, it supposes a proxy.
func (s *Server) forReach() reach.Server {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(cmp.Or(s.URL, standInURL))), ":")
	server := reach.Server{Scheme: scheme, Proxies: true}
	if s.facts == nil {
		return server
	}
	server.Proxies, server.TakesChecks = s.facts.Proxies, &s.facts.TakesChecks
	if s.facts.AllowsUnrouted {
		server.Unrouted = forwardauth.Unrouted
	}
	server.Issuers = []string{s.facts.Issuer}
	for _, p := range s.facts.Providers {
		server.Issuers = append(server.Issuers, p.Issuer)
	}
	return server
}
