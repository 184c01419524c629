package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// application is an MCP client that connect has a format for. It is the value of --client.
type application string

func applications() []string {
	return []string{"claude-code", "claude-desktop", "cursor", "vscode", "codex"}
}

func (a *application) Type() string   { return "name" }
func (a *application) String() string { return string(*a) }

func (a *application) Set(name string) error {
	if !slices.Contains(applications(), name) {
		return fmt.Errorf("use one of %s, or leave it out for the common JSON format", strings.Join(applications(), ", "))
	}
	*a = application(name)
	return nil
}

// setup is what a client needs, and where that goes. Text is its own form, if that is not JSON.
type setup struct {
	where, text string
	document    any
}

type object = map[string]any

func (a *application) setup(connection client.Connection, team string, request client.ConnectRequest) (setup, error) {
	names := slices.Collect(maps.Keys(connection.Servers))
	if len(names) != 1 {
		return setup{}, errors.New("the platform did not answer with one endpoint; use a slipway of its version")
	}
	// Claude Code and Codex allow no dot in a name.
	name, endpoint := strings.ReplaceAll(names[0], ".", "-"), connection.Servers[names[0]]
	under := func(key string, entry any) object { return object{key: object{name: entry}} }
	switch *a {
	case "claude-code":
		command, err := claudeCommand(name, endpoint)
		return setup{"Run this to add it to Claude Code, for all your projects:", command, under("mcpServers", endpoint)}, err
	case "claude-desktop":
		entry, err := launcher(endpoint, team, request)
		return setup{where: "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude Desktop.\n" +
			"On another machine, change command to the path of slipway there.", document: under("mcpServers", entry)}, err
	case "cursor":
		return setup{where: "Merge this into ~/.cursor/mcp.json:", document: under("mcpServers", remote(endpoint, "headers"))}, nil
	case "vscode":
		return setup{where: `Merge this into the mcp.json that the command "MCP: Open User Configuration" opens:`, document: under("servers", endpoint)}, nil
	}
	document := under("mcp_servers", remote(endpoint, "http_headers"))
	text, err := toml.Marshal(document)
	// A file that already has servers may not declare their table again.
	return setup{"Add this to the end of ~/.codex/config.toml:", strings.TrimPrefix(string(text), "[mcp_servers]\n"), document}, err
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
func launcher(endpoint client.Endpoint, team string, request client.ConnectRequest) (object, error) {
	args, path := []string{"connect", request.Server, "--stdio", "--team", team}, endpointPath(team, request.Server)
	if request.Agent {
		args, path = []string{"mcp", "--team", team}, agent.Path
	}
	program, err := ownPath()
	return object{"command": program, "args": slices.DeleteFunc(args, func(arg string) bool { return arg == "" }), "env": object{
		"SLIPWAY_URL":   strings.TrimSuffix(endpoint.URL, path),
		"SLIPWAY_TOKEN": strings.TrimPrefix(endpoint.Headers["Authorization"], "Bearer "),
	}}, err
}

// ownPath is absolute, as desktop programs lack the shell's PATH. It keeps a link, which outlives an upgrade.
func ownPath() (string, error) {
	if found, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(found)
	}
	return os.Executable()
}
