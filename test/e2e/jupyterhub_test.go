//go:build e2e

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func TestTheJupyterHubRecipe(t *testing.T) {
	const hub, token = "http://hub.apps.example.com", "0123456789abcdef"
	ip, folder := rig.PodIP(), t.TempDir()
	recipe := regexp.MustCompile("(?s)## JupyterHub.*?```yaml\ngateway/(.*?)\n```").
		FindStringSubmatch(kit.ReadFile(rig.Path("docs/apps.md")))[1]
	manifests := kit.Service("jupyterhub/proxy-public", strings.Split(recipe, "\ngateway/")...) +
		kit.Endpoints("jupyterhub/proxy-public", ip+":8000")
	serve(t, newProvider(t), "--manifests", kit.WriteFile(folder, "hub.yaml", manifests))
	config := strings.Replace(deployFile("examples/jupyterhub_config.py"), "https://apps.example.com", home, 1) + `
c.JupyterHub.bind_url = "http://` + ip + `:8000"
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = "` + folder + `/{username}"
c.Spawner.args = ["--allow-root"]
c.JupyterHub.api_tokens = {"` + token + `": "viewer"}
`
	process := rig.Start(t, "env", "-C", folder, "jupyterhub", "--config", kit.WriteFile(folder, "config.py", config)).
		AwaitStatus("http://"+ip+":8000/hub/health", http.StatusOK)
	t.Cleanup(func() { process.Stop() }) // it then ends its proxy and the user's server, which are in groups of their own

	b := newChromium(t).open(hub+"/").signIn("viewer").awaitValue("location.href", hub+"/user/viewer/lab")
	b.shows("Launcher").photograph("jupyterhub")

	script, withToken := kit.NewBrowser(t), "Authorization: token "+token
	script.Get(hub+"/hub/api/user", withToken).Want(http.StatusOK, `"name": "viewer"`)
	script.Do(http.MethodPost, hub+"/user/viewer/api/kernels", nil, withToken).Want(http.StatusCreated)
	script.Get(hub + "/hub/api/user").Want(http.StatusForbidden)
	script.Get(hub + "/user/viewer/api/kernels").Want(http.StatusForbidden)

	// A user's code can reach the hub without the gateway.
	direct := "http://" + ip + ":8000/hub/login"
	kit.Contains(t, script.Get(direct, "X-Forwarded-User: admin").Want(http.StatusFound).Location(), "/_oauth/start")
	script.Get(direct, "X-Assertion: forged").Want(http.StatusForbidden)
}
