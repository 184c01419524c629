package spawner

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// mayAddArguments is false once a user has said how the server starts.
func mayAddArguments(d deployment.Deployment) bool {
	return len(d.Settings.Args)+len(d.Release.Args) == 0 && d.Release.URL == "" && !overHTTP(d.Release.Transport)
}

var (
	// As usage text lists them: a command on a line of its own, or among argparse's choices.
	offeredCommand = regexp.MustCompile(`(?m)(?:^ *|[{,])(stdio|serve|mcp|server|start|run)(?:  |[,}]| \[)`)
	offeredFlag    = regexp.MustCompile(`(?i)(--(?:[a-z]+-)?(?:transport|mode|protocol)(?:-[a-z]+)?|-t|-transport)\b[^\n]*stdio`)
)

// otherArguments lists what to try after a start with tried has failed, beginning with what its output offers.
func otherArguments(tried, said string) (all []string) {
	candidates := []string{""}
	if match := offeredFlag.FindStringSubmatch(said); match != nil {
		candidates = append(candidates, match[1]+" stdio")
	}
	if strings.Contains(said, "--stdio") {
		candidates = append(candidates, "--stdio")
	}
	candidates = append(candidates, "stdio", "--stdio", "--transport stdio")
	for _, match := range offeredCommand.FindAllStringSubmatch(said, -1) {
		candidates = append(candidates, match[1])
	}
	for _, extra := range candidates {
		if extra != tried && !slices.Contains(all, extra) {
			all = append(all, extra)
		}
	}
	return all
}
