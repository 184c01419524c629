package main

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/audit"
)

func TestEveryRouteThatChangesAnythingIsRecorded(t *testing.T) {
	f, table := newFirm(t), permissions()
	for _, pattern := range f.patterns() {
		// The relay records calls at /t/, and a route that takes no token has no caller to record. /mcp is tried below.
		if strings.HasPrefix(pattern, "GET ") || pattern == "/mcp" || strings.HasPrefix(pattern, "/t/") || table[pattern].may == anyone {
			continue
		}
		began := time.Now()
		status, _ := f.ask(operator, pattern, table[pattern].body)
		sure(0, f.node.audit.Flush())
		var records []audit.Record
		sure(0, audit.Read(t.Context(), f.node.buses["control"], "", audit.Filter{Since: began, Member: "admin"}, func(r audit.Record) error {
			records = append(records, r)
			return nil
		}))
		if len(records) != 1 || (records[0].Outcome == audit.OK) != (status == 200) || records[0].Token != "client.json" || cmp.Or(records[0].Action, records[0].Tool) == "" {
			t.Errorf("%s gave %d, and left %+v", pattern, status, records)
		}
		if status == 200 && spends(pattern) {
			f.furnish()
		}
	}
	for _, tool := range gjson.Get(f.askAgent(agentOnly, "tools/list", `{}`), "result.tools").Array() {
		name, began, records := tool.Get("name").Str, time.Now(), 0
		if tool.Get("annotations.readOnlyHint").Bool() {
			continue
		}
		f.askAgent(agentOnly, "tools/call", `{"name":"`+name+`","arguments":`+toolPermissions()[name].arguments+`}`)
		sure(0, f.node.audit.Flush())
		sure(0, audit.Read(t.Context(), f.node.buses["control"], "", audit.Filter{Since: began, Member: "lead"}, func(audit.Record) error { records++; return nil }))
		if records != 1 {
			t.Errorf("the agent tool %s left %d records", name, records)
		}
		if name == "remove_server" {
			f.furnish()
		}
	}
}
