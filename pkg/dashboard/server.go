package dashboard

func (d *Dashboard) serverRoutes() {}
