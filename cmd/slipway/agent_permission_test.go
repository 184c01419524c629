package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// toolPermission is who may use an agent tool, and what their answer then holds.
type toolPermission struct {
	may               callers
	arguments, answer string
}

// toolPermissions has a line for every agent tool. No job is done here, so each deploy is made to stop short.
func toolPermissions() map[string]toolPermission {
	const (
		weather   = `{"name":"weather"}`
		deployers = agentOnly | deployOnly | elsewhere | serverAdmins
		callers   = agentOnly | callOnly | scoped | members
	)
	return map[string]toolPermission{
		"deploy_upload":   {deployers, `{}`, "curl -T"},
		"deploy_bundle":   {deployers, `{"name":"weather","bundle_upload":"none"}`, "has no upload"},
		"deploy_github":   {deployers &^ elsewhere, `{"name":"weather","repository":"acme/other"}`, "would inherit"},
		"list_servers":    {agentOnly | deployOnly | scoped | members, `{}`, "acme/weather"},
		"server_status":   {agentOnly | deployOnly | scoped | members, weather, "acme/weather"},
		"server_logs":     {agentOnly | scoped | members, weather, "lines"},
		"server_tools":    {callers, weather, "weather has no"},
		"call_tool":       {callers, `{"name":"weather","tool":"greet"}`, "weather has no"},
		"rollback_server": {agentOnly | serverAdmins, weather, "release"},
		"remove_server":   {agentOnly | serverAdmins, weather, "removed"},
	}
}

// askAgent returns the reply of /mcp, whatever its form.
func (f *firm) askAgent(who callers, method, params string) string {
	body := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`)
	request := sure(http.NewRequestWithContext(f.Context(), http.MethodPost, f.node.url+"/mcp", body))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + f.callers[who].secret},
	}
	response, err := http.DefaultClient.Do(request)
	sure(0, err)
	defer response.Body.Close()
	return string(sure(io.ReadAll(response.Body)))
}

// walkAgentTools leaves out the operator, whose token names no team, and the foreigner, whose tools act on their own.
func (f *firm) walkAgentTools(t *testing.T) {
	table := toolPermissions()
	listed := gjson.Get(f.askAgent(admin, "tools/list", `{}`), "result.tools.#.name").Array()
	if len(listed) != len(table) {
		t.Errorf("the agent tools are %v, and the table of permissions has %d", listed, len(table))
	}
	for _, tool := range listed {
		p, has := table[tool.Str]
		if !has {
			t.Errorf("the agent tool %s has no line in the table of permissions", tool)
			continue
		}
		for who := nobody; who < operator; who <<= 1 {
			if who == foreigner {
				continue
			}
			reply := f.askAgent(who, "tools/call", `{"name":"`+tool.Str+`","arguments":`+p.arguments+`}`)
			if let := strings.Contains(reply, p.answer); let != (p.may&who != 0) {
				t.Errorf("%s, as %s: got %s", tool, f.callers[who].name, reply)
			} else if let && tool.Str == "remove_server" {
				f.furnish()
			}
		}
	}
}
