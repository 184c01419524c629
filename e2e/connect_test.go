//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestConnectPrintsEachClientsFormatWithThePublicURL(t *testing.T) {
	t.Parallel()
	p := up(t, "--public-url=https://mcp.example.com/")
	p.deploy(t, folder(t, fixture()), "--name", "a.b")
	const url = "https://mcp.example.com/t/default/a.b/mcp"
	equal(t, p.endpoint(t, "a.b").URL, url)
	token := regexp.MustCompile(`(Bearer |"SLIPWAY_TOKEN": ")[^"']+`)
	for client, want := range map[string][2]string{
		"claude-code": {"Run this", `claude mcp add --transport http --scope user a-b ` + url + ` --header 'Authorization: Bearer T'`},
		"claude-desktop": {"claude_desktop_config.json", `{ "mcpServers": { "a-b": { "args": [ "connect", "a.b", "--stdio", "--team", "default" ], ` +
			`"command": "` + binary + `", "env": { "SLIPWAY_TOKEN": "T", "SLIPWAY_URL": "https://mcp.example.com" } } } }`},
		"cursor": {"~/.cursor/mcp.json", `{ "mcpServers": { "a-b": { "headers": { "Authorization": "Bearer T" }, "url": "` + url + `" } } }`},
		"vscode": {"MCP: Open User Configuration", `{ "servers": { "a-b": { "type": "http", "url": "` + url + `", "headers": { "Authorization": "Bearer T" } } } }`},
		"codex":  {"~/.codex/config.toml", `[mcp_servers.a-b] url = '` + url + `' [mcp_servers.a-b.http_headers] Authorization = 'Bearer T'`},
	} {
		r := slipway(t, p.variables(), "connect", "a.b", "--client", client)
		contains(t, r.stderr, want[0])
		equal(t, strings.Join(strings.Fields(token.ReplaceAllString(r.stdout, "${1}T")), " "), want[1])
		equal(t, len(decode[map[string]any](t, p.run(t, "connect", "a.b", "--client", client, "--json"))), 1)
	}
	r := slipway(t, p.variables(), "connect", "--client", "emacs")
	equal(t, r.code, 2)
	contains(t, r.stderr, "claude-code, claude-desktop, cursor, vscode, codex")
	equal(t, slipway(t, p.variables(), "connect", "--stdio", "--member", "other").code, 2)
}

func TestTheBridgeAnswersPipedLinesWithATokenThatCanOnlyCall(t *testing.T) {
	t.Parallel()
	name := shared.deployFeatures(t, eras()[0])
	pipe := func(e entry, lines ...string) string {
		cmd := e.command()
		cmd.Stdin = strings.NewReader(strings.Join(lines, "\r\n"))
		out, err := cmd.CombinedOutput()
		check(t, err)
		return string(out)
	}
	e := shared.entry(t, overStdio, name)
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{}}}`
	large := strings.Repeat("x", 16<<20)
	contains(t, pipe(e, initialize,
		`[{"jsonrpc":"2.0","id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"ping"}]`,
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"echo","arguments":{"text":"`+large+`"}}}`,
	), `[{"jsonrpc":"2.0","id":2,"result":{}},{"jsonrpc":"2.0","id":3,"result":{}}]`+"\n", `"id":9007199254740993`, large)

	// This client has not listed the tools, so the bridge must find out that text belongs in a header.
	contains(t, pipe(e, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"a\r\nb"},`+
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`), `"text":"a\r\nb"`)

	e.Env["SLIPWAY_TOKEN"] = "wrong"
	contains(t, pipe(e, initialize), `"id":1,"error"`, "token")
}
