package main

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// callers is a set of kinds of caller.
type callers int

const (
	nobody callers = 1 << iota
	expired
	revoked
	removed   // its member was
	foreigner // another team's admin
	callOnly  // an operator's, as slipway connect makes it
	deployOnly
	agentOnly // an admin's, as slipway connect --agent makes it
	scoped    // an admin's, for the server in the URL
	elsewhere // an admin's, for another server
	member
	admin
	operator

	anyone       = operator<<1 - 1
	signedIn     = anyone &^ (nobody | expired | revoked | removed)
	admins       = admin | operator
	members      = member | admins
	serverAdmins = scoped | admins
)

// permission is who may use a route, and the status that they get if it is not 200.
type permission struct {
	may    callers
	body   string
	status int
}

// permissions has a line for every route. A query makes a further line for the same route. No job is
// ever done here, so servers have no release, and some who are let in get an error that says so.
func permissions() map[string]permission {
	const (
		team   = " /api/v1/teams/{team}"
		server = team + "/servers/{server}"
		ping   = `{"jsonrpc":"2.0","id":1,"method":"ping"}` // it lacks a session
	)
	return withDashboard(map[string]permission{
		"GET /healthz":           {may: anyone},
		"GET /readyz":            {may: anyone},
		"POST /webhooks/github":  {may: anyone, status: 401}, // only a signature counts
		"GET /metrics":           {may: operator},
		"/t/{team}/mcp":          {agentOnly | callOnly | scoped | elsewhere | members, ping, 400},
		"/t/{team}/{server}/mcp": {agentOnly | callOnly | scoped | members, ping, 400},

		"/mcp":                   {signedIn, ping, 400},      // it lacks Accept; each tool has its own line, in toolPermissions
		"PUT /mcp/deploy/upload": {may: anyone, status: 401}, // only a ticket counts

		// There is no identity provider here, and a token makes no difference.
		"/.well-known/oauth-protected-resource/t/{team}/mcp":          {may: anyone, status: 404},
		"/.well-known/oauth-protected-resource/t/{team}/{server}/mcp": {may: anyone, status: 404},
		"POST /api/v1/sign-in/start":                                  {anyone, `{}`, 404},
		"POST /api/v1/sign-in":                                        {anyone, `{}`, 404},

		"POST" + team + "/groups":           {may: operator, body: `{"groups":["staff"]}`},
		"GET /api/v1/openapi.json":          {may: anyone},
		"GET /api/v1/me":                    {may: signedIn},
		"GET /api/v1/teams":                 {may: foreigner | members},
		"POST /api/v1/teams":                {may: operator, body: `{"name":"new"}`},
		"DELETE" + team:                     {may: operator, status: 409},
		"PUT" + team + "/github/{name}":     {may: operator},
		"DELETE" + team + "/github/{name}":  {may: operator},
		"GET" + team + "/members":           {may: members},
		"POST" + team + "/members":          {may: admins, body: `{"name":"new"}`},
		"POST" + team + "/members/{name}":   {may: admins, body: `{"role":"admin"}`},
		"DELETE" + team + "/members/{name}": {may: admins},
		"GET" + team + "/tokens":            {may: members},
		"POST" + team + "/tokens":           {may: members, body: `{"name":"new"}`},
		"POST" + team + "/tokens?another's": {may: admins, body: `{"name":"new","member":"spare"}`},
		"DELETE" + team + "/tokens/{name}":  {may: members, status: 404},
		"POST" + team + "/connections":      {may: scoped | members, body: `{"server":"weather"}`},

		"GET" + team + "/audit":                  {may: admins},
		"GET" + team + "/audit?all=true":         {may: operator},
		"GET" + team + "/audit/records":          {may: admins},
		"GET" + team + "/audit/records?all=true": {may: operator},
		"POST" + team + "/audit":                 {may: admins, body: `{}`},
		"GET" + team + "/limits":                 {may: members},
		"POST" + team + "/limits/{name}":         {operator, `{"value":1}`, 404},
		"DELETE" + team + "/limits/{name}":       {may: operator, status: 404},

		"POST /api/v1/backup":           {may: operator},
		"PUT" + server + "/data/{name}": {may: operator, status: 400}, // it lacks a digest

		"POST" + team + "/registries":   {may: admins, body: `{"name":"npm","url":"https://registry.example.com"}`},
		"GET" + team + "/registries":    {may: admins},
		"DELETE" + team + "/registries": {may: admins, status: 404},

		"GET" + team + "/secrets":             {may: admins},
		"POST" + team + "/secrets":            {may: admins, body: `{}`},
		"POST" + team + "/secrets/rotate-key": {may: operator, status: 400},
		"GET" + server + "/secrets":           {may: scoped | members},
		"POST" + server + "/secrets/mine":     {may: scoped | members, body: `{}`},

		"POST" + team + "/plans":             {may: agentOnly | deployOnly | elsewhere | serverAdmins, body: `{"source":{"kind":"remote","url":"https://mcp.invalid/mcp"}}`},
		"POST" + team + "/tickets":           {may: agentOnly | deployOnly | elsewhere | serverAdmins},
		"POST" + team + "/attended-deploys":  {agentOnly | deployOnly | elsewhere | serverAdmins, `{"name":"weather","source":{"kind":"upload","upload":"none"}}`, 400},
		"POST" + team + "/connections?agent": {may: members, body: `{"agent":true}`},
		"DELETE" + server + "?purge=true":    {may: serverAdmins},
		"POST" + team + "/uploads":           {may: agentOnly | deployOnly | elsewhere | serverAdmins, body: "bundle"},
		"POST" + team + "/servers":           {may: agentOnly | deployOnly | serverAdmins, body: `{"source":{"kind":"github","owner":"acme","repo":"weather"}}`},
		"POST" + team + "/servers?new":       {may: agentOnly | deployOnly | admins, body: `{"source":{"kind":"github","owner":"acme","repo":"new"}}`},
		"GET" + team + "/servers":            {may: agentOnly | deployOnly | scoped | elsewhere | members},

		"GET" + server:    {may: agentOnly | deployOnly | scoped | members},
		"DELETE" + server: {may: agentOnly | serverAdmins},
		"GET" + server + "/deployments/{deployment}/events": {may: agentOnly | deployOnly | serverAdmins},
		"GET" + server + "/logs":                            {may: agentOnly | scoped | members},
		"GET" + server + "/logs?build=true":                 {may: agentOnly | deployOnly | serverAdmins},
		"GET" + server + "/logs?build=true&deployment=1":    {may: agentOnly | deployOnly | serverAdmins},
		"GET" + server + "/logs?member=spare":               {may: serverAdmins},
		"GET" + server + "/logs?member=everyone":            {may: serverAdmins},
		"GET" + server + "/workspace":                       {may: serverAdmins, status: 404},
		"GET" + server + "/tools":                           {may: agentOnly | callOnly | scoped | members, status: 502},
		"POST" + server + "/call":                           {agentOnly | callOnly | scoped | members, `{"tool":"greet"}`, 502},
		"GET" + server + "/deployments":                     {may: agentOnly | deployOnly | scoped | members},
		"GET" + server + "/deployments/{number}":            {may: agentOnly | deployOnly | scoped | members},
		"GET" + server + "/calls":                           {may: scoped | members},
		"GET" + server + "/releases":                        {may: scoped | members},
		"POST" + server + "/redeploy":                       {may: agentOnly | deployOnly | serverAdmins},
		"POST" + server + "/rollback":                       {agentOnly | serverAdmins, `{}`, 400},
		"POST" + server + "/settings":                       {may: serverAdmins, body: `{}`},
		"GET" + server + "/egress":                          {may: scoped | members},
		"POST" + server + "/egress":                         {may: serverAdmins, body: `{"set":["none"]}`},
		"POST" + server + "/egress?private":                 {may: operator, body: `{"add":["db.corp:5432"]}`},
		"POST" + server + "/restart":                        {may: serverAdmins, status: 400},
		"POST" + server + "/stop":                           {may: serverAdmins},
		"POST" + server + "/start":                          {may: serverAdmins},
	})
}

// refusal is the status for a caller who may not use a route. What they may not see does not exist.
func refusal(who callers, route string) int {
	switch {
	case who&signedIn == 0:
		return http.StatusUnauthorized
	case who == elsewhere && strings.HasSuffix(route, "?purge=true"): // which also reaches the team's removed servers
		return http.StatusForbidden
	case who == foreigner && strings.Contains(route, "{team}"),
		who == elsewhere && (strings.Contains(route, "{server}") || strings.Contains(route, " /servers/") || strings.HasSuffix(route, "/connections")):
		return http.StatusNotFound
	}
	return http.StatusForbidden
}

func TestEveryRouteLetsInOnlyThoseWhoMay(t *testing.T) {
	f, table := newFirm(t), permissions()
	f.checkDescribed()
	f.walkWrongRequests()
	f.walkAgentTools(t)
	patterns := f.patterns()
	for _, pattern := range patterns {
		if _, listed := table[pattern]; !listed {
			t.Errorf("%s has no line in the table of permissions", pattern)
		}
	}
	for route, p := range table {
		if pattern, _, _ := strings.Cut(route, "?"); !slices.Contains(patterns, pattern) {
			t.Errorf("%s is in the table of permissions, but is no route", route)
			continue
		}
		for who := nobody; who <= operator; who <<= 1 {
			want := refusal(who, route)
			if p.may&who != 0 {
				want = cmp.Or(p.status, http.StatusOK)
			}
			status, reply := f.ask(who, route, p.body)
			if status != want {
				t.Errorf("%s, as %s: got %d %s, want %d", route, f.callers[who].name, status, reply, want)
			}
			if status == http.StatusOK && spends(route) {
				f.furnish()
			}
		}
	}
}
