package dashboard

import (
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// variablePrefix begins the name of a field that holds one variable.
const variablePrefix = "env."

// postedVariables joins the fields of single variables that were filled in, and the lines of the field for more.
func (v *visit) postedVariables(source deployment.Source) (map[string]string, error) {
	read := deployment.ParseEnv
	if source.Kind == deployment.Remote {
		read = readHeaders
	}
	env, err := read(v.input("variables"))
	if err != nil {
		return nil, client.Errorf(client.Invalid, "%v", err)
	}
	for field := range v.r.PostForm {
		if name, is := strings.CutPrefix(field, variablePrefix); is && v.input(field) != "" {
			env[name] = v.input(field)
		}
	}
	return env, nil
}

func readHeaders(text string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range filledLines(text) {
		name, value, err := deployment.ParseHeader(line)
		if err != nil {
			return nil, err
		}
		headers[name] = value
	}
	return headers, nil
}

// postedArguments are nil if none was given, which keeps those that a server has.
func (v *visit) postedArguments() []string { return filledLines(v.input("args")) }

func filledLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
