package project

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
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

// Words splits one plain shell command into its arguments. It returns nil for anything that needs a shell to run.
func Words(command string) []string {
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(command)) {
		if err != nil {
			return nil
		}
		for part := range syntax.Preorder(word) {
			switch part.(type) {
			case *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				return nil
			}
		}
		text, err := expand.Literal(&expand.Config{}, word)
		if err != nil {
			return nil
		}
		words = append(words, text)
	}
	return words
}
