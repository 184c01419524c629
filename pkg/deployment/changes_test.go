package deployment_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestToolsAreComparedByMeaning(t *testing.T) {
	tools := func(text string) (list []deployment.Tool) {
		if err := json.Unmarshal([]byte("["+text+"]"), &list); err != nil {
			t.Fatal(err)
		}
		return list
	}
	const a, b = `{"name":"a","description":"é","inputSchema":{"type":"object","maximum":1}}`, `{"name":"b"}`
	for after, want := range map[string]string{
		b + `,{"inputSchema":{"maximum":1.0, "type":"object"},"description":"\u00e9","name":"a"}`: "",
		a + `,{"name":"c\nd"}`:                "added c d; removed b",
		a + `,{"name":"b","outputSchema":{}}`: "new schema for b",
		b + `,{"name":"a","description":"e","inputSchema":{"type":"object","maximum":2}}`: "new schema for a; new description for a",
	} {
		if got := deployment.CompareTools(tools(a+","+b), tools(after)).String(); got != want {
			t.Errorf("%s: got %q, want %q", after, got, want)
		}
	}
}

func TestToolChangesAreBounded(t *testing.T) {
	var many []deployment.Tool
	for i := range 1000 {
		many = append(many, deployment.Tool{Name: fmt.Sprint(i, strings.Repeat("x", 1000))})
	}
	if text := deployment.CompareTools(nil, many).String(); len(text) > 4000 || !strings.HasSuffix(text, "; and 975 more") {
		t.Errorf("got %d bytes, ending in %q", len(text), text[len(text)-20:])
	}
}
