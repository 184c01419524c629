package dashboard

import (
	"encoding/json"
	"slices"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/clientsetup"
)

func connectTab(v *visit, s client.Server) (templ.Component, error) {
	return clientChoices(v, s), nil
}

// connectClient makes the token. Only its reply holds it.
func connectClient(v *visit, s client.Server) (templ.Component, error) {
	name := v.input("client")
	if name != "" && !slices.Contains(clientsetup.Applications(), name) {
		return nil, client.Errorf(client.Invalid, "there is no configuration for %.40q; choose one of the clients below", name)
	}
	app := clientsetup.Application(name)
	setup, err := app.Connect(v.ctx, v.api, v.team, "slipway", client.ConnectRequest{Server: s.Name, WithToken: v.input("with-token") != ""})
	if err != nil {
		return nil, err
	}
	if setup.Text == "" {
		text, err := json.MarshalIndent(setup.Document, "", "  ")
		if err != nil {
			return nil, err
		}
		setup.Text = string(text)
	}
	return clientConfiguration(v, app, setup), nil
}
