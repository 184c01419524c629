package mcp_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

func seed(f *testing.F) {
	for _, rest := range []string{
		`"id":9007199254740993,"method":"tools/call","params":{"name":"a","x":[1e400,-0.5,true,null],"_meta":{"progressToken":1}}`,
		`"id":1,"method":"m"`, `"id":1,"method":"m","params":null`, `"id":1,"method":"m","params":{ }`,
		`"id":1,"method":"m","params":{"_meta":null}`, `"id":1,"method":"m","params":{"a":1, "_meta" : { } ,"b":2}`,
		`"id":1,"method":"m","params":{"_meta":{"io.modelcontextprotocol\/clientInfo":{},"a.b":1}}`,
		"\r\n\"\\u0069d\" : \"a\\\"\\\\\",\n\"method\":\"a\\/b é\\u00e9 long enough\"",
		`"result":{"n":123456789012345678901234567890,"ttlMs":5},"id":"x","unknown":[{}]`,
		`"id":1,"result":{},"error":null`, `"id":1,"result":null`, `"id":null,"error":{"code":-32002,"message":""}`,
		`"a":01`, `"a":[1,]`, `"a":"\u12g4"`, "\"a\":\"12345678\t12345678\"", `"a":1.e1`, `"a":tru`, `"a":[}`, `"a":1,`, `"a":"\`,
	} {
		f.Add(`{"jsonrpc":"2.0",` + rest + `}`)
	}
}

func code(err error) int {
	if e, ok := errors.AsType[*mcp.Error](err); ok {
		return e.Code
	}
	return 0
}

// tree decodes a message with its numbers as they are written.
func tree(t *testing.T, raw string) (object map[string]any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(raw))
	d.UseNumber()
	if err := d.Decode(&object); err != nil || !json.Valid([]byte(raw)) || strings.ContainsAny(raw, "\r\n") {
		t.Fatalf("%q is not one line of JSON: %v", raw, err)
	}
	return object
}

func wantTree(t *testing.T, raw string, want map[string]any) {
	t.Helper()
	if !reflect.DeepEqual(tree(t, raw), want) {
		t.Fatalf("got %s, want %s", raw, mcp.JSON(want))
	}
}

func FuzzParse(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, raw string) {
		m, err := mcp.Parse(raw)
		raw = strings.TrimPrefix(raw, "\ufeff")
		if valid := json.Valid([]byte(raw)); valid == (code(err) == mcp.CodeParse) && strings.Count(raw, "[")+strings.Count(raw, "{") <= 1000 {
			t.Fatalf("encoding/json says valid is %v, Parse says %v", valid, err)
		}
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(m.Raw), &fields); err != nil {
			t.Fatal(err)
		}
		for key, got := range map[string]string{"id": m.ID, "params": m.Params, "result": m.Result, "error": m.Error} {
			if got != string(fields[key]) {
				t.Fatalf("%s is %s, want %s", key, got, fields[key])
			}
		}
		want := tree(t, m.Raw)
		if method, _ := want["method"].(string); method != m.Method && !strings.ContainsRune(method, utf8.RuneError) {
			t.Fatalf("method is %q, want %q", m.Method, method)
		}
		if mcp.Trusted(m.Raw) != m {
			t.Fatalf("Trusted gives %+v, Parse %+v", mcp.Trusted(m.Raw), m)
		}
		if m.ID != "" {
			want["id"] = "other"
		}
		renamed := m.WithID(`"other"`)
		wantTree(t, renamed, want)
		if back := mcp.Trusted(renamed).WithID(m.ID); back != m.Raw {
			t.Fatalf("%s came back as %s", m.Raw, back)
		}
	})
}

func TestParseRefuses(t *testing.T) {
	for raw, want := range map[string]int{
		``:                                 mcp.CodeParse,
		`{"jsonrpc":"2.0","method":"m"} x`: mcp.CodeParse,
		strings.Repeat("[", 1001) + strings.Repeat("]", 1001): mcp.CodeParse,
		strings.Repeat("[", 1<<24):                            mcp.CodeParse,
		`[{"jsonrpc":"2.0","method":"m"}]`:                    mcp.CodeInvalidRequest,
		`{"method":"m"}`:                                      mcp.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":{},"method":"m"}`:              mcp.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":null,"method":"m","error":{}}`: mcp.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"error":null}`:               mcp.CodeInvalidRequest,
		`{"jsonrpc":"2.0","method":"m","params":[]}`:          mcp.CodeInvalidRequest,
		mcp.Request(strings.Repeat("1", 1025), "m", ""):       mcp.CodeInvalidRequest,
		"\ufeff" + mcp.Request("1", "m", "") + "\r\n":         0,
	} {
		if _, err := mcp.Parse(raw); code(err) != want {
			t.Errorf("%.60s: got %v, want code %d", raw, err, want)
		}
	}
}

func TestKeysThatAServerMightReadDifferentlyAreRefused(t *testing.T) {
	for params, refused := range map[string]bool{
		`{"name":"a","n\u0061me":"b"}`:                    true,
		`{"Name":"a"}`:                                    true,
		`{"requestId":1,"requestId":2}`:                   true,
		`{"_meta":{"progressToken":1,"progreſſToken":2}}`: true,
		`{},"id":2`: true,
		`{"name":"a","arguments":{"Name":1},"_meta":{"ID":1}}`: false,
	} {
		if err := mcp.Trusted(mcp.Request("1", "m", params)).Unambiguous(); (err != nil) != refused {
			t.Errorf("%s: got %v", params, err)
		}
	}
}

func TestParam(t *testing.T) {
	m := mcp.Trusted(mcp.Request("1", "m", `{"a":{"name":1},"name":"x","n":12,"s":"[1]","_meta":{"io.modelcontextprotocol/logLevel":"info"}}`))
	for path, want := range map[string]string{"name": `"x"`, "n": "12", "a": `{"name":1}`, "a.name": "1", "b": "", "s.0": "", "b.c": "", mcp.MetaLogLevel: `"info"`} {
		if got := m.Param(path); got.Raw != want || got.Exists() != (want != "") {
			t.Errorf("%s is %s, want %s", path, got.Raw, want)
		}
	}
}

func TestEveryByteInEveryPlaceIsJudgedAsEncodingJSONDoes(t *testing.T) {
	const sound = `{"a":[-10.5e+3,0,true,false,null,{},[]], "long enough é for two words":"\u00aF\n\\"}`
	for i := range len(sound) {
		for c := range 256 {
			before := sound[:i] + string([]byte{byte(c)})
			for _, raw := range []string{before, before + sound[i:], before + sound[i+1:]} {
				if _, err := mcp.Parse(raw); json.Valid([]byte(raw)) == (code(err) == mcp.CodeParse) {
					t.Fatalf("%q: Parse says %v", raw, err)
				}
			}
		}
	}
}
