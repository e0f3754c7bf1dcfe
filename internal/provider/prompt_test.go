package provider

import (
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestChoosingAnAccountKeepsTheConfiguredPrompt(t *testing.T) {
	p := wantingRefresh(newStandIn(t), nil)
	for _, tt := range []struct {
		at               product
		configured, want string
	}{
		{google, "", "select_account"},
		{google, "consent", "select_account consent"},
		{google, "consent select_account", "select_account consent"},
		{entra, "select_account", "login"},
		{otherProduct, "consent", "login consent"},
		{otherProduct, "none", "login"},
	} {
		kit.Must(p.metadata(t.Context())).product = tt.at
		p.config.AuthParams = map[string]string{"prompt": tt.configured}
		kit.Equal(t, "beside "+tt.configured, asked(t, p, Attempt{ChooseAccount: true}).Get("prompt"), tt.want)
	}
}
