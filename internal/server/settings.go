package server

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gateway/gateway/internal/config"
)

// The pauses between looks at the published settings: until they have been written once, and from then on.
const firstSettingsPause, settingsPause = 200 * time.Millisecond, 30 * time.Second

// publishSettings keeps the ConfigMap that the tools read up to date. Only a ready replica writes it,
// so a rollout that is stuck or rolled back leaves the settings of the pods that serve.
func (g *gateway) publishSettings(ctx context.Context, facts config.Facts) {
	var logged error
	for pause := firstSettingsPause; ; {
		if g.ready() == nil {
			if providers := g.providerFacts.Load(); providers != nil {
				facts.Providers = *providers
			}
			err := g.writeSettings(ctx, g.flags.Publish(facts).ConfigMap(g.flags.Class))
			if err != nil && logged == nil && ctx.Err() == nil {
				g.log.Warn("the settings cannot be published, so gateway routes and its like need them as flags", "error", err)
			}
			logged, pause = err, settingsPause
		}
		select {
		case <-time.After(pause):
		case <-g.providersChanged:
		case <-ctx.Done():
			return
		}
	}
}

func (g *gateway) writeSettings(ctx context.Context, wanted *corev1.ConfigMap) error {
	present, err := g.client.ConfigMaps.Get(ctx, wanted.Namespace, wanted.Name)
	switch {
	case apierrors.IsNotFound(err):
		_, err = g.client.ConfigMaps.Create(ctx, wanted)
	case err == nil && !maps.Equal(present.Data, wanted.Data):
		wanted.ResourceVersion = present.ResourceVersion
		_, err = g.client.ConfigMaps.Update(ctx, wanted)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil // another replica has written
	}
	return err
}
