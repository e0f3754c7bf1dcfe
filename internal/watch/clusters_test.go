package watch

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gateway/gateway/internal/metrics"
	"github.com/gateway/gateway/test/kit"
)

func TestAClusterFolderThatFailsAgainIsLoggedAgain(t *testing.T) {
	folder, log := t.TempDir(), &kit.Log{}
	add := func(name string) {
		kit.Check(os.WriteFile(filepath.Join(folder, name), []byte("no kubeconfig"), 0o600))
	}
	awaitClashes := func(want int) {
		kit.Eventually(t, func() error {
			return kit.Differ("clashes logged", strings.Count(log.String(), "both name the cluster"), want)
		})
	}
	add("east.yaml")
	sources := New(Config{Log: slog.New(slog.NewTextHandler(log, nil)), Metrics: metrics.New()})
	var following sync.WaitGroup
	following.Go(kit.Must(sources.AddClusterFolder(t.Context(), folder)))
	t.Cleanup(following.Wait)

	add("east.yml")
	awaitClashes(1)
	kit.Check(os.Rename(filepath.Join(folder, "east.yml"), filepath.Join(folder, "west.yml")))
	log.Await(t, "west.yml")
	add("east.yml")
	awaitClashes(2)
}
