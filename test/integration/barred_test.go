package integration

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestTheServerWarnsOfABarredMachineOrAMisspeltCardAndServesOn(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "jobs", "prefix: /jobs", "allow-machines: oidc:nightly, oidc:weekly")+
		app(t, "shop", "prefix: /shop", "auth: none", "descriptionn: Things"), "--allow-machines", "oidc:nightly",
		"--oidc-audiences", "api")
	s.browser().Get(s.home + "/shop").Want(http.StatusOK)
	kit.Contains(t, s.log.String(), `object="Service default/jobs" reason=SettingIgnored`,
		`has \"oidc:weekly\", which no pattern of --allow-machines admits`, "did you mean gateway/description?")
}
