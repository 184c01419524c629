package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a-h/templ"
	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestWhatIsTypedBecomesAnArgument(t *testing.T) {
	for _, c := range []struct{ schema, typed, want string }{
		{`{"type":"string"}`, " \"é\"\n\t12 ", `" \"é\"\n\t12 "`},
		{`{"type":"string"}`, "null", `"null"`},
		{`{"type":"string","default":"x"}`, "", ""},
		{`{"type":["null","string"]}`, "1", `"1"`},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, "1", `"1"`},
		{`{"anyOf":[{"type":"string"},{"type":"number"}]}`, "1", `1`},
		{`{"type":"integer"}`, " 9007199254740993123 ", "9007199254740993123"},
		{`{"type":"integer"}`, "0", "0"},
		{`{"type":"integer"}`, " ", ""},
		{`{"type":"integer"}`, "1.5", "must be a whole number"},
		{`{"type":"number"}`, "-0.10e400", "-0.10e400"},
		{`{"type":"number"}`, `1,"other":2`, "must be a number"},
		{`{"type":"boolean","default":true}`, "false", "false"},
		{`{"type":"boolean"}`, "", ""},
		{`{"allOf":[{"$ref":"#/$defs/a.b~1c"}]}`, "warm", `"warm"`},
		{`{"$ref":"#/$defs/a.b~1c"}`, "hot", "must be one of its choices"},
		{`{"$ref":"#/properties/p"}`, "[]", "[]"},
		{`{"enum":["1",1,""]}`, "1", "1"},
		{`{"enum":["1",1,""]}`, `""`, `""`},
		{`{"enum":[18446744073709551615]}`, "18446744073709551615", "18446744073709551615"},
		{`{"type":"array"}`, "[18446744073709551615]", "[18446744073709551615]"},
		{`{"type":"object"}`, "{", "must be JSON"},
		{`true`, "null", "null"},
	} {
		parameters, ok := parametersOf(gjson.Parse(`{"$defs":{"a.b/c":{"enum":["warm"]}},"properties":{"p":` + c.schema + `}}`))
		got, err := argumentsOf(parameters, func(string) string { return c.typed })
		want := `{"p":` + c.want + `}`
		if c.want == "" {
			want = "{}"
		}
		if refused := err != nil && strings.HasPrefix(c.want, "must") && strings.Contains(err.Error(), c.want); !ok || got != want && !refused {
			t.Errorf("%s, given %q: got %s, %v, want %s", c.schema, c.typed, got, err, c.want)
		}
	}
}

func TestOnlyARequiredDefaultIsFilledIn(t *testing.T) {
	parameters, _ := parametersOf(gjson.Parse(`{"required":["b"],"properties":{
		"b":{"type":"string","default":"x","description":"Why."},"a":{"type":"integer","default":9007199254740993}}}`))
	b, a := parameters[0].field, parameters[1].field
	if b.value != "x" || !b.required || b.hint != "Required, string. Why." || a.value != "" || a.required || a.placeholder != "9007199254740993" {
		t.Errorf("got %+v and %+v", b, a)
	}
	if _, err := argumentsOf(parameters, func(string) string { return "" }); client.CodeOf(err) != client.Invalid {
		t.Errorf("got %v, want b asked for", err)
	}
}

func TestASchemaThatFieldsCannotStandForTakesJSON(t *testing.T) {
	var many strings.Builder
	for i := range maxParameters {
		fmt.Fprintf(&many, `"%d":{},`, i)
	}
	for schema, want := range map[string]bool{
		`{"properties":{}}`: true, `{"additionalProperties":false}`: true, `{"type":"object"}`: false, ``: false,
		`{"properties":{},"required":["a"]}`: false, `{"properties":{` + many.String() + `"last":{}}}`: false,
	} {
		if _, got := parametersOf(gjson.Parse(schema)); got != want {
			t.Errorf("%.60s: got %v", schema, got)
		}
	}
}

func FuzzArgumentsAreAnObjectOfTheSchemasNames(f *testing.F) {
	f.Add(`{"properties":{"a\"":{"type":"number"},"b":{"enum":[1,"x"]},"c":{"$ref":"#/properties/c"}}}`, "1")
	f.Fuzz(func(t *testing.T, schema, typed string) {
		if !json.Valid([]byte(schema)) {
			return
		}
		parameters, _ := parametersOf(gjson.Parse(schema))
		text, err := argumentsOf(parameters, func(string) string { return typed })
		var got map[string]json.RawMessage
		if err == nil && (json.Unmarshal([]byte(text), &got) != nil || len(got) > len(parameters)) {
			t.Errorf("got %s", text)
		}
	})
}

func TestTheChartIsToScaleAndLeavesGaps(t *testing.T) {
	buckets := []audit.Bucket{{Calls: 3, P95: 10}, {Calls: 1, P95: 5}, {}, {Calls: 2, P95: 20}}
	sum := totalsOf(buckets)
	bars := barPath(buckets, axisTop(float64(sum.busiest)), func(b audit.Bucket) int { return b.Calls })
	line, _ := linePath(buckets, axisTop(sum.slowest), func(b audit.Bucket) float64 { return b.P95 })
	if sum.calls != 6 || bars != "M0.15 100V25.0h.7V100zM1.15 100V75.0h.7V100zM3.15 100V50.0h.7V100z" || line != "M0.5 50.0L1.5 75.0M3.5 0.0" {
		t.Errorf("got %d calls, %s and %s", sum.calls, bars, line)
	}
}

func renderedFor(t *testing.T, role store.Role, component func(*visit) templ.Component) string {
	t.Helper()
	v := &visit{r: httptest.NewRequest(http.MethodGet, "/", nil), me: client.Token{Role: role}, regions: map[string]string{}}
	html, err := templ.ToGoHTML(context.WithValue(t.Context(), visitKey{}, v), component(v))
	if err != nil {
		t.Fatal(err)
	}
	return string(html)
}

func TestOneClickAllowsOnlyOnePublicHost(t *testing.T) {
	for _, c := range []struct {
		role          store.Role
		address, want string
	}{
		{store.RoleAdmin, "api.example.com:443", ">Allow</button></form>"},
		{store.RoleAdmin, "public", "by hand"},
		{store.RoleAdmin, "public:443", "by hand"},
		{store.RoleAdmin, "*.example.com", "by hand"},
		{store.RoleAdmin, "db.corp:5432", "ask an operator"},
		{store.RoleOperator, "db.corp:5432", "Open db.corp:5432 to this server?"},
	} {
		if got := renderedFor(t, c.role, func(v *visit) templ.Component { return allowButton(v, egress.Rules{}, c.address) }); !strings.Contains(got, c.want) {
			t.Errorf("%s, for an %s: got %s, want %s", c.address, c.role, got, c.want)
		}
	}
}

func TestOnlyAnAdminIsOfferedToDiscardStrandedData(t *testing.T) {
	s := client.Server{Instances: []client.Instance{{Member: "staff", State: deployment.Stranded, Node: "second"}}}
	for role, offered := range map[store.Role]bool{store.RoleAdmin: true, store.RoleMember: false} {
		got := renderedFor(t, role, func(v *visit) templ.Component { return instanceList(v, s) })
		if !strings.Contains(got, "<code>second</code>") || strings.Contains(got, "/discard-data?member=staff") != offered {
			t.Errorf("%s: got %s", role, got)
		}
	}
}

func TestAPackagesVersionIsNotCalledACommit(t *testing.T) {
	page := renderedFor(t, store.RoleMember, func(v *visit) templ.Component {
		return serverList(v, []client.Server{{Name: "files", Version: "2025.8.21"}}, paging{})
	})
	if !strings.Contains(page, "2025.8.21") || !strings.Contains(page, "Built from") || strings.Contains(page, "Commit") {
		t.Errorf("got %s", page)
	}
}
