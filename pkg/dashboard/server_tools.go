package dashboard

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxResult is how many characters of a result are shown.
const maxResult = 50_000

// toolForm is a tool, and how its arguments are asked for.
type toolForm struct {
	name, description string
	parameters        []parameter
	// fits says that fields can stand for its schema, and asJSON that one field has all the arguments.
	fits, asJSON bool
	schema       string
}

// toolResult is what a call gave.
type toolResult struct {
	sent, text, whole string
	failed            bool
	took              time.Duration
}

func toolURL(v *visit, name string, asJSON bool) string {
	query := url.Values{"tool": {name}}
	if asJSON {
		query.Set("as", "json")
	}
	return v.serverPath("/tools?" + query.Encode())
}

// toolsTab wakes nothing: the API lists tools as the gate learned them.
func toolsTab(v *visit, s client.Server) (templ.Component, error) {
	if s.Release == 0 || s.Stopped {
		return noToolsNow(s, ""), nil
	}
	if v.r.URL.Query().Has("tool") {
		tool, err := findTool(v)
		return toolTrial(v, tool, nil), err
	}
	list, err := v.api.Tools(v.ctx, s.Name)
	if client.CodeOf(err) == client.ServerError {
		return noToolsNow(s, err.Error()), nil
	}
	tools, pages := paginate(v, list.Tools)
	return toolList(v, tools, pages), err
}

func findTool(v *visit) (toolForm, error) {
	list, err := v.api.Tools(v.ctx, v.path("server"))
	if err != nil {
		return toolForm{}, err
	}
	for _, raw := range list.Tools {
		if name := gjson.GetBytes(raw, "name").Str; name == v.query("tool") {
			schema := gjson.GetBytes(raw, "inputSchema")
			tool := toolForm{name: name, description: gjson.GetBytes(raw, "description").Str, schema: schema.Raw}
			tool.parameters, tool.fits = parametersOf(schema)
			tool.asJSON = !tool.fits || v.query("as") == "json"
			return tool, nil
		}
	}
	return toolForm{}, client.Errorf(client.NotFound, "%s has no tool %.128q; choose one on its Tools tab", v.path("server"), v.query("tool"))
}

func callTool(v *visit, s client.Server) (templ.Component, error) {
	tool, err := findTool(v)
	if v.r.PostForm.Has("arguments") { // JSON needs no schema, so the API judges the call, and records it
		tool.name, tool.asJSON = v.r.Form.Get("tool"), true
	} else if err != nil {
		return nil, err
	}
	arguments, err := tool.arguments(v)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	raw, err := v.api.Call(v.ctx, s.Name, client.CallRequest{Tool: tool.name, Arguments: json.RawMessage(arguments)})
	if code := client.CodeOf(err); code != "" { // its text may be the server's
		return nil, client.Errorf(code, "%s", excerpt(err.Error(), 2000))
	}
	result := toolResult{sent: arguments, whole: mcp.Text(raw), took: time.Since(began)}
	result.text, result.failed = mcp.ResultText(raw, "it is in the whole result, below")
	return toolTrial(v, tool, &result), err
}

func (t toolForm) arguments(v *visit) (string, error) {
	if !t.asJSON {
		return argumentsOf(t.parameters, v.input)
	}
	text := strings.TrimSpace(v.input("arguments"))
	if text == "" {
		return "{}", nil
	} else if text[0] != '{' || !json.Valid([]byte(text)) {
		return "", client.Errorf(client.Invalid, `the tool was not called: the arguments must be a JSON object, such as {"name": "world"}`)
	}
	return text, nil
}
