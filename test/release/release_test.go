//go:build e2e

// Package release tests that each way of getting the binary gives one that works
// away from the checkout.
package release

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// shell runs a script in a folder, with $repository set, and returns its output.
func shell(t *testing.T, folder, script string) string {
	t.Helper()
	command := exec.Command("bash", "-euc", script)
	command.Dir, command.Env = folder, append(os.Environ(), "repository="+rig.Path("."))
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func tryDemo(t *testing.T, binary string) {
	t.Chdir(t.TempDir())
	p := rig.Start(t, binary, "demo", "--listen", "127.0.0.1:0")
	p.Log.Await(t, "Ctrl-C")
	home := regexp.MustCompile(`http://localhost:\d+`).FindString(p.Log.String())
	b := kit.NewBrowser(t)
	b.Visit(home+"/admin").Want(http.StatusOK, "Staff", "Contractors")
	b.SignIn(home+"/_oauth/start?provider=oidc&rd=/admin", "admin").Want(http.StatusOK, "X-Forwarded-User: admin")
	b.Visit(home).Want(http.StatusOK, "Your apps")
	b.Visit(home+"/payroll").Want(http.StatusOK, "Confirm who you are")
	b.SignIn(home+"/payroll", "admin").Want(http.StatusOK, "Payroll", "mfa")
	kit.NewBrowser(t).SignIn(home+"/_oauth/start?provider=contractors&rd=/designs", "casey").
		Want(http.StatusOK, "X-Forwarded-User: contractors:casey")
	kit.Equal(t, "exit status", p.Stop(), 0)
}

func TestTheArchive(t *testing.T) {
	folder, platform := t.TempDir(), runtime.GOOS+"/"+runtime.GOARCH
	kit.Contains(t, shell(t, folder, `"$repository/scripts/build-release" "$PWD" v1.2.3 `+platform+`
		sha256sum --check *.txt; tar -xzf *.tar.gz; ./gateway version; ls docs/install.md deploy/chart/Chart.yaml`),
		"gateway v1.2.3", platform)
	tryDemo(t, filepath.Join(folder, "gateway"))
}

func TestTheImage(t *testing.T) {
	folder := t.TempDir()
	const storage = "[storage]\ndriver = 'vfs'\ngraphroot = '$/graph'\n" +
		"rootless_storage_path = '$/graph'\nrunroot = '$/run'\n"
	t.Setenv("CONTAINERS_STORAGE_CONF", kit.WriteFile(folder, "storage.conf",
		strings.ReplaceAll(storage, "$", folder)))
	kit.Contains(t, shell(t, folder, `"$repository/scripts/build-image" gateway:test v1.2.3
		buildah inspect --type image --format 'user {{.OCIv1.Config.User}} runs {{.OCIv1.Config.Entrypoint}}' gateway:test
		buildah push --quiet gateway:test dir:image
		mkdir root; for layer in image/*; do tar -xf "$layer" -C root 2>/dev/null || true; done
		grep -m1 CERTIFICATE root/etc/ssl/certs/ca-certificates.crt
		unshare --user --map-root-user --root root /gateway version # there is no library in there to load`),
		"user 65532:65532 runs [/gateway]", "BEGIN CERTIFICATE", "gateway v1.2.3")
	tryDemo(t, filepath.Join(folder, "root/gateway"))
}

func TestGoInstall(t *testing.T) {
	folder := t.TempDir()
	// With the flags of a release, so that the packages need not be compiled again.
	shell(t, folder, `mkdir source; cd source; cp -R "$repository"/{go.mod,go.sum,cmd,internal} .
		GOBIN=$OLDPWD CGO_ENABLED=0 go install -trimpath ./cmd/gateway; cd ..; rm -r source`)
	tryDemo(t, filepath.Join(folder, "gateway"))
}
