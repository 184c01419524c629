package dashboard

import (
	"slices"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// The whole tail is sent again whenever a line is added, so it is short.
const (
	tailLines   = 200
	longestLine = 2000
)

func logsTab(v *visit, s client.Server) (templ.Component, error) {
	var tail []bus.Line
	err := v.api.Logs(v.ctx, s.Name, client.LogsRequest{Member: v.query("member"), Tail: tailLines}, func(lines []bus.Line) error {
		for _, line := range lines {
			tail = append(tail, bus.Line{Time: line.Time, Text: excerpt(line.Text, longestLine)})
		}
		return nil
	})
	return serverLog(v, s, tail), err
}

// loggingMembers are those whose log can be chosen.
func loggingMembers(s client.Server, chosen string) []string {
	names := []string{chosen}
	for _, i := range s.Instances {
		names = append(names, i.Member)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
