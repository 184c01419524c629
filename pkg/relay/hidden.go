package relay

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// hides is as loose about a tool's name as a server might be.
func hides(server *deployment.Server, name gjson.Result) bool {
	return slices.ContainsFunc(server.Hidden, func(hidden string) bool {
		return name.Type != gjson.String || strings.EqualFold(hidden, strings.TrimSpace(name.Str))
	})
}

// checkHidden refuses a call of a hidden tool as if there were no such tool.
func checkHidden(server *deployment.Server, m mcp.Message) error {
	if len(server.Hidden) == 0 || !callsTool(m) || !hides(server, m.Param("name")) {
		return nil
	}
	return mcp.Errorf(mcp.CodeInvalidParams, "%s has no tool %.100q", server.Name, m.Param("name").String())
}

// Shown takes a server's hidden tools out of a result of tools/list.
func Shown(server *deployment.Server, result string) string {
	if len(server.Hidden) == 0 {
		return result
	}
	var shown []string
	for _, tool := range gjson.Get(result, "tools").Array() {
		if !hides(server, tool.Get("name")) {
			shown = append(shown, tool.Raw)
		}
	}
	return mcp.Set(result, "tools", "["+strings.Join(shown, ",")+"]")
}

func withoutHidden(server *deployment.Server, m mcp.Message, response string) string {
	if len(server.Hidden) == 0 || m.Method != mcp.ListTools {
		return response
	}
	if result := mcp.Trusted(response).Result; result != "" {
		return mcp.Set(response, "result", Shown(server, result))
	}
	return response
}
