package dashboard

func (d *Dashboard) serversRoutes() {
	d.open("GET /{$}", func(v *visit) error {
		if err := v.authenticate(); err != nil {
			return err
		}
		return v.redirect(teamURL(v.team))
	})
	d.page("/teams/{team}", serversPage)
}

func serversPage(v *visit) (view, error) {
	all, err := v.api.List(v.ctx)
	servers, pages := paginate(v, all)
	return view{title: "Servers", section: "Servers", body: serverList(v, servers, pages)}, err
}
