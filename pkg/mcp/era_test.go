package mcp_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// child returns the object at a key, making one in place of anything else.
func child(parent map[string]any, key string) map[string]any {
	if _, ok := parent[key].(map[string]any); !ok {
		parent[key] = map[string]any{}
	}
	return parent[key].(map[string]any)
}

func FuzzRequestsCrossEras(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, raw string) {
		m, err := mcp.Parse(raw)
		if err != nil || !m.IsRequest() || m.Unambiguous() != nil {
			return
		}
		added := tree(t, `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/logLevel":"info",`+
			`"io.modelcontextprotocol/clientCapabilities":{"roots":{}},"io.modelcontextprotocol/clientInfo":`+mcp.Implementation+`}`)
		want := tree(t, m.Raw)
		meta := child(child(want, "params"), "_meta")
		maps.Copy(meta, added)
		modern := mcp.ModernRequest(m.Raw, mcp.Client{Capabilities: []byte("{\n\"roots\":{}}"), LogLevel: "info"})
		wantTree(t, modern, want)

		if maps.DeleteFunc(meta, func(key string, _ any) bool { return added[key] != nil }); len(meta) == 0 {
			delete(child(want, "params"), "_meta")
		}
		wantTree(t, mcp.LegacyRequest(mcp.Trusted(modern)).Raw, want)
	})
}

func FuzzResultsCrossEras(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, raw string) {
		m, err := mcp.Parse(raw)
		if err != nil || m.Method != "" || m.Params != "" || m.Err() != nil {
			return
		}
		want := tree(t, m.Raw)
		if m.Result == "null" || m.Result[0] == '{' {
			result := map[string]any{"resultType": "complete", "ttlMs": json.Number("0"), "cacheScope": "private"}
			maps.Copy(result, child(want, "result"))
			want["result"] = result
		}
		got := mcp.ModernResponse(m, mcp.ListTools)
		wantTree(t, got.Raw, want)
		if got != mcp.Trusted(got.Raw) {
			t.Fatalf("the envelope is %+v, want %+v", got, mcp.Trusted(got.Raw))
		}
	})
}

func TestLegacyErrorCodesAreMapped(t *testing.T) {
	for legacy, want := range map[int]int{-32002: -32602, -32042: -32603, -32601: -32601, 5: 5} {
		m := mcp.Trusted(`{"id":1,"result":null,"error":` + mcp.JSON(mcp.Errorf(legacy, "no")) + `}`)
		if got := code(mcp.ModernResponse(m, mcp.ReadResource).Err()); got != want {
			t.Errorf("%d became %d, want %d", legacy, got, want)
		}
	}
	unknownTool := mcp.Trusted(mcp.Failure("1", mcp.Errorf(mcp.CodeMethodNotFound, "no such tool")))
	if got := code(mcp.ModernResponse(unknownTool, mcp.CallTool).Err()); got != mcp.CodeInvalidParams {
		t.Errorf("an unknown tool became %d, which would be a 404", got)
	}
}

// BenchmarkCall is the work on one call from a modern client to a legacy server, which echoes its text.
func BenchmarkCall(b *testing.B) {
	for name, text := range map[string]string{
		"small":        "hello",
		"16MB":         strings.Repeat("x", 16<<20),
		"16MB-escaped": strings.Repeat(`a line of \"quoted\" words ...\n`, 16<<20/32),
	} {
		request := mcp.ModernRequest(mcp.Request("1", mcp.CallTool, `{"name":"echo","arguments":{"text":"`+text+`"}}`), mcp.Client{})
		response := mcp.Response("2", `{"content":[{"type":"text","text":"`+text+`"}]}`)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m, err := mcp.Parse(request)
				if err != nil || m.Unambiguous() != nil || m.Param("name").Str != "echo" {
					b.Fatal("not understood")
				}
				mcp.LegacyRequest(m).WithID("2")
				if m, err = mcp.Parse(response); err != nil {
					b.Fatal(err)
				}
				mcp.ModernResponse(m, mcp.CallTool).WithID("1")
			}
		})
	}
}
