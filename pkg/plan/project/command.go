package project

import (
	"slices"
	"strings"
)

// PickCommand chooses the server among a package's commands: the only one, else the first of the preferred names,
// else the shortest that contains "mcp". It returns "" if none stands out.
func PickCommand(commands []string, preferred ...string) string {
	if len(commands) == 1 {
		return commands[0]
	}
	for _, name := range preferred {
		if slices.Contains(commands, name) {
			return name
		}
	}
	best := ""
	for _, name := range slices.Sorted(slices.Values(commands)) {
		if strings.Contains(strings.ToLower(name), "mcp") && (best == "" || len(name) < len(best)) {
			best = name
		}
	}
	return best
}
