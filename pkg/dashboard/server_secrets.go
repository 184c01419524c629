package dashboard

import (
	"fmt"
	"strings"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func secretsTab(v *visit, s client.Server) (templ.Component, error) {
	secrets, err := v.api.Secrets(v.ctx, s.Name)
	return serverSecrets(v, s, secrets), err
}

func typedSecret(v *visit) map[string]string {
	return map[string]string{strings.TrimSpace(v.input("name")): v.input("value")}
}

func setServerSecret(v *visit) (to, flash string, err error) {
	return configureSecrets(v, "Saved.", client.SettingsRequest{Env: typedSecret(v)})
}

func removeServerSecret(v *visit) (to, flash string, err error) {
	return configureSecrets(v, "Removed.", client.SettingsRequest{Unset: []string{v.r.Form.Get("name")}})
}

func configureSecrets(v *visit, done string, request client.SettingsRequest) (to, flash string, err error) {
	server, err := v.api.Configure(v.ctx, v.path("server"), request)
	if server.Opened {
		done += fmt.Sprintf(" The change holds once deployment #%d is live.", server.Deployment.Number)
	} else if server.Release == 0 {
		done += " The next deployment gets the change."
	}
	return v.serverPath("/secrets"), done, err
}

func setOwnSecret(v *visit) (to, flash string, err error) {
	_, err = v.api.SetOwnSecrets(v.ctx, v.path("server"), client.SecretsRequest{Env: typedSecret(v)})
	return v.serverPath("/secrets"), "Saved, for your next call.", err
}

func removeOwnSecret(v *visit) (to, flash string, err error) {
	_, err = v.api.SetOwnSecrets(v.ctx, v.path("server"), client.SecretsRequest{Unset: []string{v.r.Form.Get("name")}})
	return v.serverPath("/secrets"), "Removed your value.", err
}
