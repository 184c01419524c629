package importfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// input is a value that VS Code would ask for.
type input struct{ ID, Default string }

var (
	reference = regexp.MustCompile(`\$\{(env:|input:)?([\w.-]{1,128})(:-[^}]*)?\}`)
	editorOwn = regexp.MustCompile(`^(workspace(Folder|Root).*|userHome|cwd|pathSeparator)$`)
)

// expand fills in ${env:NAME}, ${NAME}, ${NAME:-default} and ${input:ID}. With own, the entry's env comes before the
// user's. An error continues a sentence about the text.
func (c *conversion) expand(text string, own bool) (expanded string, err error) {
	size := 0
	expanded = reference.ReplaceAllStringFunc(text, func(match string) (value string) {
		if err != nil {
			return ""
		}
		parts := reference.FindStringSubmatch(match)
		value, err = c.lookUp(parts[1], parts[2], own)
		if err != nil && parts[3] != "" {
			value, err = strings.TrimPrefix(parts[3], ":-"), nil
		}
		size += len(value)
		if size > deployment.MaxValue {
			err = fmt.Errorf("would be longer than %d KB", deployment.MaxValue>>10)
		}
		return value
	})
	return expanded, err
}

func (c *conversion) lookUp(kind, name string, own bool) (string, error) {
	switch {
	case kind == "input:":
		value := c.Inputs[name]
		if i := slices.IndexFunc(c.inputs, func(in input) bool { return in.ID == name }); i >= 0 {
			value = cmp.Or(value, c.inputs[i].Default)
		}
		if value == "" {
			return "", fmt.Errorf("needs an input; give it with --input %s=VALUE", name)
		}
		return value, nil
	case kind == "" && editorOwn.MatchString(name):
		return "", fmt.Errorf("has ${%s}, a path on your machine, which the server cannot see; its own folder is /data", name)
	case kind == "" && own && c.Env[name] != nil:
		return c.expand(string(*c.Env[name]), false)
	case c.Getenv(name) == "":
		return "", fmt.Errorf("needs the variable %s, which is not set here; export it", name)
	}
	c.note("it gets %s from your environment", name)
	return c.Getenv(name), nil
}
