package main

// dashboardPermissions is the dashboard's part of the table.
func dashboardPermissions() map[string]permission {
	return map[string]permission{
		"POST /api/v1/teams/{team}/sign-in-links": {may: members},
		"POST /api/v1/session":                    {anyone, `{}`, 401}, // only a link counts
		"DELETE /api/v1/session":                  {may: signedIn, status: 400},
	}
}

// ask sends a request as the route's clients do, and adapts the status that an API would give.
func (f *firm) ask(who callers, route, body string, want int) (got, wanted int, reply string) {
	got, reply = f.send(who, route, body)
	return got, want, reply
}
