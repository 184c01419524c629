package dashboard

import (
	"slices"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

const serverRoute = "/servers/{team}/{server}"

// tabContent is what goes under a server's name and tabs.
type tabContent func(*visit, client.Server) (templ.Component, error)

func (d *Dashboard) serverRoutes() {
	overview := d.serverTab("", "Overview", overviewTab)
	d.form(serverRoute+"/restart", overview, changeServer((*client.Client).Restart, "Restarted."))
	d.form(serverRoute+"/stop", overview, changeServer((*client.Client).Stop, "Stopped. It takes no calls until it is started."))
	d.form(serverRoute+"/start", overview, changeServer((*client.Client).Start, "Started."))
	d.form(serverRoute+"/discard-data", overview, discardStrandedData)
	d.form(serverRoute+"/remove", overview, removeServer)

	releases := d.serverTab("/releases", "Releases", releasesTab)
	d.form(serverRoute+"/redeploy", releases, redeployServer)
	d.form(serverRoute+"/rollback", releases, rollBackServer)

	d.serverTab("/logs", "Logs", logsTab)

	secrets := d.serverTab("/secrets", "Secrets", secretsTab)
	d.form(serverRoute+"/secrets", secrets, setServerSecret)
	d.form(serverRoute+"/secrets/remove", secrets, removeServerSecret)
	d.form(serverRoute+"/secrets/mine", secrets, setOwnSecret)
	d.form(serverRoute+"/secrets/mine/remove", secrets, removeOwnSecret)

	egress := d.serverTab("/egress", "Egress", egressTab)
	d.form(serverRoute+"/egress", egress, addEgressRule)
	d.form(serverRoute+"/egress/remove", egress, removeEgressRule)

	d.answeringTab("/tools", "Tools", toolsTab, callTool)
	d.answeringTab("/connect", "Connect", connectTab, connectClient)
}

// serverTabs leaves out a shared server's log for a member, as it tells of everyone's calls.
func serverTabs(v *visit, s client.Server) []link {
	return slices.DeleteFunc([]link{
		{"Overview", v.serverPath("")},
		{"Connect", v.serverPath("/connect")},
		{"Tools", v.serverPath("/tools")},
		{"Logs", v.serverPath("/logs")},
		{"Releases", v.serverPath("/releases")},
		{"Secrets", v.serverPath("/secrets")},
		{"Egress", v.serverPath("/egress")},
	}, func(l link) bool { return l.label == "Logs" && s.Shared && !v.isAdmin() })
}

// serverPath is an address under that of the server being visited.
func (v *visit) serverPath(rest string) string { return serverURL(v.team, v.path("server")) + rest }

func (d *Dashboard) serverTab(path, label string, content tabContent) page {
	show := inServerFrame(label, true, content)
	d.page(serverRoute+path, show)
	return show
}

// answeringTab adds a tab whose form is answered in place, since the answer must be in no address or cookie.
func (d *Dashboard) answeringTab(path, label string, content, answer tabContent) {
	show := inServerFrame(label, false, content)
	d.page(serverRoute+path, show)
	d.formPage(serverRoute+path, show, inServerFrame(label, false, answer))
}

func inServerFrame(label string, follows bool, content tabContent) page {
	return func(v *visit) (view, error) {
		s, err := v.api.Status(v.ctx, v.path("server"))
		if err != nil {
			return view{}, err
		}
		body, err := content(v, s)
		return view{title: label + " · " + s.Name, section: "Servers", body: serverFrame(v, s, label, follows, body)}, err
	}
}
