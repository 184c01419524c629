package deployment

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	envBlank = regexp.MustCompile(`^[ \t]*(?:#.*)?\n`)
	// The groups are the name, then the value in double quotes, in single quotes, or bare.
	envEntry = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=` +
		`(?:[ \t]*"((?:[^"\\]|\\(?s:.))*)"|[ \t]*'([^']*)'|[ \t]*?|[ \t]*([^"'\s].*?))(?:[ \t]+#.*|[ \t]*)\n`)
)

// ParseEnv reads the lines of a .env file. No error quotes a value.
// It is not godotenv, which silently changes values such as pa$5word, "C:\path" and "say \"hi\"".
func ParseEnv(text string) (map[string]string, error) {
	if !isText(text) {
		return nil, errors.New("it is not UTF-8; save it as that")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF")) + "\n"
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, `$`)
	env := map[string]string{}
	line := 1
	for text != "" {
		read := envBlank.FindString(text)
		if read == "" {
			entry := envEntry.FindStringSubmatch(text)
			if entry == nil {
				return nil, fmt.Errorf("line %d is not NAME=value; look for a missing = or an open quote", line)
			}
			read = entry[0]
			env[entry[1]] = unescape.Replace(entry[2]) + entry[3] + entry[4] // at most one of them is not empty
		}
		text = text[len(read):]
		line += strings.Count(read, "\n")
	}
	return env, nil
}
