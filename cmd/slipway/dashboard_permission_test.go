package main

import (
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/dashboard"
)

// withDashboard adds the dashboard's part of the table. A body is a form.
// A redirect counts as 401 if it is to sign in, and otherwise as 200.
func withDashboard(table map[string]permission) map[string]permission {
	const (
		listers = agentOnly | deployOnly | scoped | elsewhere | members
		attempt = " /servers/{team}/{name}/deployments/{number}"
		remote  = "source=https://mcp.invalid/mcp" // which needs no fetcher, and no spawner is here to call it
	)
	maps.Copy(table, map[string]permission{
		"POST /api/v1/teams/{team}/sign-in-links": {may: members},
		"POST /api/v1/session":                    {anyone, `{}`, 401}, // only a link counts
		"DELETE /api/v1/session":                  {may: signedIn, status: 400},

		"GET /assets/{file}":       {may: anyone, status: 404},
		"GET /sign-in":             {may: anyone},
		"POST /sign-in":            {anyone, "token=none", 401},
		"GET /sign-in/link":        {may: anyone},
		"POST /sign-in/link":       {anyone, "code=none", 401},
		"GET /sign-in/oidc":        {may: anyone, status: 404},
		"GET /sign-in/oidc/finish": {may: anyone, status: 400},
		"POST /sign-out":           {may: anyone, status: 401}, // and it ends only a session
		"GET /{$}":                 {may: signedIn},

		"GET /teams/{team}": {may: listers},

		"GET /teams/{team}/add":         {may: admins},
		"POST /teams/{team}/add":        {may: agentOnly | deployOnly | elsewhere | serverAdmins, body: remote},
		"POST /teams/{team}/add/deploy": {may: agentOnly | deployOnly | admins, body: remote},

		"GET" + attempt:              {may: agentOnly | deployOnly | scoped | members},
		"GET" + attempt + "/log":     {may: agentOnly | deployOnly | serverAdmins},
		"POST" + attempt + "/finish": {may: serverAdmins, body: "args=--quiet"},
		"POST" + attempt + "/retry":  {may: agentOnly | deployOnly | serverAdmins},

		"GET /teams/{team}/members":                  {may: members},
		"POST /teams/{team}/members":                 {may: admins, body: "name=new"},
		"POST /teams/{team}/members/{member}/role":   {may: admins, body: "role=admin"},
		"POST /teams/{team}/members/{member}/remove": {may: admins},
		"GET /teams/{team}/tokens":                   {may: members},
		"POST /teams/{team}/tokens":                  {may: members, body: "name=new"},
		"POST /teams/{team}/tokens?another's":        {may: admins, body: "name=new&member=spare"},
		"POST /teams/{team}/tokens/{token}/revoke":   {may: members, status: 404},
		"GET /teams/{team}/audit":                    {may: admins},
		"GET /teams/{team}/audit/download":           {may: admins},
	})
	maps.Copy(table, serverPagePermissions())
	return table
}

// spends reports whether a route uses up what the firm was furnished with.
func spends(route string) bool {
	return strings.HasPrefix(route, "DELETE") || strings.HasPrefix(route, "POST") && (strings.HasSuffix(route, "/members") || strings.HasSuffix(route, "/remove"))
}

// ask is send, but to a route of the dashboard's the token goes as a browser's session.
func (f *firm) ask(who callers, route, body string) (status int, reply string) {
	d := f.node.handlers()["/"].(mounted).Handler.(*dashboard.Dashboard)
	if pattern, _, _ := strings.Cut(route, "?"); !slices.Contains(d.Patterns(), pattern) {
		return f.send(who, route, body)
	}
	var session *http.Cookie
	if who != nobody {
		session = &http.Cookie{Name: d.SessionCookie(), Value: f.callers[who].secret}
	}
	route = strings.NewReplacer("{team}", f.team, "{server}", "weather", "{name}", "weather", "{member}", "spare", "{token}", "none", "{number}", "1", "{$}", "").Replace(route)
	got := f.browse(route, body, session)
	if to := got.header.Get("Location"); strings.HasPrefix(to, "/sign-in") {
		return http.StatusUnauthorized, ""
	} else if to != "" {
		return http.StatusOK, ""
	}
	return got.status, got.text
}

type webPage struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	text    string
}

// request is a browser's, with further headers in pairs.
func (f *firm) request(route, form string, session *http.Cookie, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request := sure(http.NewRequestWithContext(f.Context(), method, f.node.url+path, strings.NewReader(form)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	if session != nil {
		request.AddCookie(session)
	}
	return request
}

// browse follows no redirect.
func (f *firm) browse(route, form string, session *http.Cookie, headers ...string) webPage {
	response, err := http.DefaultTransport.RoundTrip(f.request(route, form, session, headers...))
	sure(0, err)
	defer response.Body.Close()
	return webPage{response.StatusCode, response.Header, response.Cookies(), string(sure(io.ReadAll(response.Body)))}
}

// session signs in by pasting a caller's token.
func (f *firm) session(who callers) *http.Cookie {
	got := f.browse("POST /sign-in", url.Values{"token": {f.callers[who].secret}}.Encode(), nil)
	if got.status != http.StatusSeeOther {
		f.Fatalf("%s could not sign in: %d %s", f.callers[who].name, got.status, got.text)
	}
	return got.cookies[0]
}
