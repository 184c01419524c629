package main

// serverPagePermissions is the part of the table for a server's pages. Each page, and each refused form, reads the status too.
func serverPagePermissions() map[string]permission {
	const (
		server   = " /servers/{team}/{server}"
		viewers  = scoped | members
		watchers = agentOnly | deployOnly | viewers
	)
	return map[string]permission{
		"GET" + server:                    {may: viewers},
		"POST" + server + "/restart":      {may: serverAdmins, status: 400},
		"POST" + server + "/stop":         {may: serverAdmins},
		"POST" + server + "/start":        {may: serverAdmins},
		"POST" + server + "/discard-data": {may: serverAdmins, status: 400},
		"POST" + server + "/remove":       {may: agentOnly | serverAdmins},

		"GET" + server + "/releases":  {may: viewers},
		"POST" + server + "/redeploy": {may: agentOnly | deployOnly | serverAdmins},
		"POST" + server + "/rollback": {serverAdmins, "release=1", 400},

		"GET" + server + "/logs":              {may: agentOnly | viewers},
		"GET" + server + "/logs?member=spare": {may: serverAdmins},

		"GET" + server + "/secrets":              {may: viewers},
		"POST" + server + "/secrets":             {serverAdmins, "name=API_KEY&value=new", 200},
		"POST" + server + "/secrets/remove":      {serverAdmins, "name=NONE", 404},
		"POST" + server + "/secrets/mine":        {viewers, "name=NONE&value=refused", 400},
		"POST" + server + "/secrets/mine/remove": {viewers, "name=NONE", 404},

		"GET" + server + "/egress":          {may: viewers},
		"POST" + server + "/egress":         {may: serverAdmins, body: "rule=api.example.com"},
		"POST" + server + "/egress?private": {may: operator, body: "rule=cache.corp:6379"},
		"POST" + server + "/egress/remove":  {serverAdmins, "rule=none", 400},

		"GET" + server + "/tools":    {may: watchers},
		"POST" + server + "/tools":   {agentOnly | viewers, "tool=greet&arguments={}", 502},
		"GET" + server + "/connect":  {may: watchers},
		"POST" + server + "/connect": {may: viewers, body: "client=cursor"},
	}
}
