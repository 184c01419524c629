package dashboard

import "github.com/slipway-mcp/slipway/pkg/client"

func (d *Dashboard) serversRoutes() {
	d.signedIn("GET /{$}", func(v *visit) error { return v.redirect(teamURL(v.team)) })
	d.page("/teams/{team}", serversPage)
}

func serversPage(v *visit) (view, error) {
	found, err := v.api.ListPage(v.ctx, client.PageRequest{Limit: pageSize, Cursor: v.query("cursor")})
	if err == nil && len(found.Items) == 0 && found.Total > 0 { // those of this page have been removed
		found, err = v.api.ListPage(v.ctx, client.PageRequest{Limit: pageSize})
	}
	return view{title: "Servers", section: "Servers", body: serverList(v, found.Items, pagingOf(teamURL(v.team), found))}, err
}
