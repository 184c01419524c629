package gateway

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

func FuzzAnAcceptedModernRequestAgreesWithItsHeaders(f *testing.F) {
	f.Add(mcp.ModernRequest(mcp.Request("1", mcp.CallTool, `{"name":"echo"}`), mcp.Client{}), mcp.CallTool, "echo")
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"a","params":{"_meta":5}}`, "a", "")
	f.Fuzz(func(t *testing.T, body, method, name string) {
		m, err := parse(body)
		if err != nil || !m.IsRequest() || !utf8.ValidString(body) {
			return
		}
		header := http.Header{versionHeader: {mcp.Modern}, "Mcp-Method": {method}, "Mcp-Name": {"=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?="}}
		client, err := modernClient(header, m)
		if err != nil {
			return
		}
		var read struct {
			Method string
			Params struct{ Name any }
		}
		if json.Unmarshal([]byte(body), &read) != nil { // a number too large for Go
			return
		}
		if text, ok := read.Params.Name.(string); read.Method != method || ok && method == mcp.CallTool && text != name {
			t.Errorf("a server reads %+v under the headers %q and %q", read, method, name)
		}
		if _, err := json.Marshal(client); err != nil {
			t.Error(err)
		}
	})
}

func FuzzABatchSplitsAsJSONDoes(f *testing.F) {
	f.Add(`{"a":"],"},[1,[2]], null,"\\"]`)
	f.Fuzz(func(t *testing.T, rest string) {
		items, err := splitBatch("[" + rest)
		var want []json.RawMessage
		if valid := json.Unmarshal([]byte("["+rest), &want) == nil && len(want) > 0 && len(want) <= maxBatch; valid != (err == nil) {
			t.Fatalf("valid: %v, error: %v", valid, err)
		}
		if err == nil && len(items) != len(want) {
			t.Fatalf("got %q, want %q", items, want)
		}
		for i, item := range items {
			if strings.TrimSpace(item) != string(want[i]) {
				t.Errorf("got %q, want %q", item, want[i])
			}
		}
	})
}

func FuzzAnyCatalogGivesAGreeting(f *testing.F) {
	f.Add(`{"capabilities":{"tools":{ }},"serverInfo":null}`, `{"tools":[`+sqlTool+`]}`)
	f.Add(`null`, `{"tools":5}`)
	f.Add(`{"capabilities":[]}`, `[]`)
	f.Fuzz(func(t *testing.T, greeting, tools string) {
		if !json.Valid([]byte(greeting)) || !json.Valid([]byte(tools)) {
			return
		}
		got := newIndex("hello", &mcp.Catalog{Greeting: []byte(greeting), Lists: map[string]json.RawMessage{mcp.ListTools: []byte(tools)}}).greeting
		if !json.Valid([]byte(got)) || !gjson.Get(got, "capabilities").IsObject() || !gjson.Get(got, "serverInfo").IsObject() {
			t.Errorf("%s became %s", greeting, got)
		}
	})
}
