package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// variable is a setting that has no flag.
type variable struct{ name, preset, meaning string }

func variables() []variable {
	return []variable{
		{"SLIPWAY_URL", "", "the platform that commands talk to, in place of the one in client.json"},
		{"SLIPWAY_TOKEN", "", "the token that they use, in place of the one in client.json"},
		{"SLIPWAY_GITHUB_TOKEN", "", "a personal token: classic with the scope repo, or fine-grained with the App's permissions"},
		{"SLIPWAY_GITHUB_APP_ID", "", "a GitHub App's id"},
		{"SLIPWAY_GITHUB_APP_KEY_FILE", "", "that App's .pem file"},
		{"SLIPWAY_GITHUB_WEBHOOK_SECRET", "", "the secret that signs GitHub's deliveries"},
		{"SLIPWAY_GITHUB_API_URL", "", "another API than github.com's, as for Enterprise"},
		{"SLIPWAY_OIDC_CLIENT_SECRET", "", "the secret of slipway's client at the identity provider"},
		{"MCP_DEPLOY_MAX_UPLOAD_BYTES", "67108864", "the limit of an agent's upload with a ticket; over stdio it is always 64 MiB"},
		{"MCP_DEPLOY_MAX_CONCURRENT", "2", "agents' deploys at once, across replicas"},
		{"MCP_USE_TMPFS", "false", "with --no-sandbox on Linux, keep the quotas on sources, workspaces and releases"},
		{"LOG_LEVEL", "info", "debug, info, warn or error"},
		{"HTTPS_PROXY", "", "the proxy for outbound connections"},
		{"HTTP_PROXY", "", "the same, for port 80"},
		{"NO_PROXY", "", "the hosts to reach without it"},
		{"SLIPWAY_PROXY_RESOLVES", "false", "let the proxy resolve names; it must then itself refuse private addresses"},
		{"XDG_DATA_HOME", "~/.local/share", "holds the data folder, unless --data names one"},
		{"XDG_CACHE_HOME", "~/.cache", "on Linux, holds slipway/tools: the installers and runtimes that slipway fetches"},
		{"BROWSER", "", "the command that opens a link, in place of the system's"},
	}
}

func environmentTopic() *cobra.Command {
	var text strings.Builder
	text.WriteString("These settings have no flag.\n\n")
	for _, v := range variables() {
		if v.preset != "" {
			v.meaning += " (default " + v.preset + ")"
		}
		fmt.Fprintf(&text, "  %-31s%s\n", v.name, v.meaning)
	}
	return &cobra.Command{Use: "environment", Short: "The settings that have no flag", Long: text.String()}
}
