// Package clientsetup writes a connection in the format of each MCP client, for the CLI and the dashboard.
package clientsetup

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// Application is an MCP client. The empty one is any that reads the common JSON format.
type Application string

// Applications lists those that have a format of their own.
func Applications() []string {
	return []string{"claude-code", "claude-desktop", "cursor", "vscode", "codex"}
}

// Title is the application's name as its makers write it.
func (a Application) Title() string {
	return map[Application]string{
		"claude-code": "Claude Code", "claude-desktop": "Claude Desktop", "cursor": "Cursor", "vscode": "VS Code", "codex": "Codex",
	}[a]
}

// Launches reports whether it runs slipway, rather than call a URL.
func (a Application) Launches() bool { return a == "claude-desktop" }

// Setup is what an application needs, and where that goes.
type Setup struct {
	Where    string
	Document any
	// Text is its own form, if that is not JSON.
	Text string
	// SignsIn says that it holds no token.
	SignsIn bool
}

// EndpointPath is where the gateway serves a server, or with none, the team.
func EndpointPath(team, server string) string { return path.Join("/t", team, server, "mcp") }

type object = map[string]any

// Connect asks for a connection and writes it as the application reads it. Program is the path of slipway
// on the application's machine, for one that launches it.
func (a Application) Connect(ctx context.Context, api *client.Client, team, program string, request client.ConnectRequest) (Setup, error) {
	request.WithToken = request.WithToken || a.Launches() // the bridge cannot sign in
	connection, err := api.Connect(ctx, request)
	if err != nil {
		return Setup{}, err
	}
	names := slices.Collect(maps.Keys(connection.Servers))
	if len(names) != 1 {
		return Setup{}, errors.New("the platform did not answer with one endpoint; use a slipway of its version")
	}
	// Claude Code and Codex allow no dot in a name.
	name := strings.ReplaceAll(names[0], ".", "-")
	endpoint := connection.Servers[names[0]]
	under := func(key string, entry any) object { return object{key: object{name: entry}} }
	s := Setup{Document: connection, SignsIn: len(endpoint.Headers) == 0}
	switch a {
	case "claude-code":
		s.Where = "Run this to add it to Claude Code, for all your projects:"
		s.Document = under("mcpServers", endpoint)
		s.Text, err = claudeCommand(name, endpoint)
	case "claude-desktop":
		s.Where = "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude Desktop."
		s.Document = under("mcpServers", launcher(endpoint, team, program, request))
	case "cursor":
		s.Where = "Merge this into ~/.cursor/mcp.json:"
		s.Document = under("mcpServers", remote(endpoint, "headers"))
	case "vscode":
		s.Where = `Merge this into the mcp.json that the command "MCP: Open User Configuration" opens:`
		s.Document = under("servers", endpoint)
	case "codex":
		s.Where = "Add this to the end of ~/.codex/config.toml:"
		s.Document = under("mcp_servers", remote(endpoint, "http_headers"))
		s.Text, err = codexTable(s.Document)
	}
	return s, err
}

// codexTable leaves out the outer table, which a file that already has servers may not declare again.
func codexTable(document any) (string, error) {
	text, err := toml.Marshal(document)
	return strings.TrimPrefix(string(text), "[mcp_servers]\n"), err
}

func remote(endpoint client.Endpoint, headersKey string) object {
	entry := object{"url": endpoint.URL}
	if len(endpoint.Headers) > 0 {
		entry[headersKey] = endpoint.Headers
	}
	return entry
}

// claudeCommand puts --header last, because that flag takes every word after it.
func claudeCommand(name string, endpoint client.Endpoint) (_ string, err error) {
	words := []string{"claude", "mcp", "add", "--transport", "http", "--scope", "user", name, endpoint.URL}
	for _, header := range slices.Sorted(maps.Keys(endpoint.Headers)) {
		words = append(words, "--header", header+": "+endpoint.Headers[header])
	}
	for i, word := range words {
		if words[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return "", err
		}
	}
	return strings.Join(words, " ") + "\n", nil
}

// launcher is the entry of a client that starts the bridge, or the agent tools.
func launcher(endpoint client.Endpoint, team, program string, request client.ConnectRequest) object {
	args, path := []string{"connect", request.Server, "--stdio", "--team", team}, EndpointPath(team, request.Server)
	if request.Agent {
		args, path = []string{"mcp", "--team", team}, agent.Path
	}
	return object{"command": program, "args": slices.DeleteFunc(args, func(arg string) bool { return arg == "" }), "env": object{
		"SLIPWAY_URL":   strings.TrimSuffix(endpoint.URL, path),
		"SLIPWAY_TOKEN": strings.TrimPrefix(endpoint.Headers["Authorization"], "Bearer "),
	}}
}
