package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"
)

const maxEnvFile = 4 << 20

// readEnv joins --env-file and --env, which wins. No error quotes a value, since each is a secret.
func readEnv(file string, pairs []string) (env map[string]string, err error) {
	env = map[string]string{}
	if file != "" {
		if env, err = readEnvFile(file); err != nil {
			return nil, err
		}
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, errors.New("--env takes NAME=value")
		}
		env[name] = value
	}
	return env, nil
}

func readEnvFile(name string) (map[string]string, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("--env-file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxEnvFile+1))
	if err == nil && len(text) > maxEnvFile {
		err = errors.New("it is larger than 4 MiB")
	}
	if err != nil {
		return nil, fmt.Errorf("--env-file %s: %w", name, err)
	}
	env, err := parseEnv(string(text))
	if err != nil {
		return nil, fmt.Errorf("--env-file %s: %w", name, err)
	}
	return env, nil
}

var (
	envBlank = regexp.MustCompile(`^[ \t]*(?:#.*)?\n`)
	// The groups are the name, then the value in double quotes, in single quotes, or bare.
	envEntry = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=` +
		`(?:[ \t]*"((?:[^"\\]|\\(?s:.))*)"|[ \t]*'([^']*)'|[ \t]*?|[ \t]*([^"'\s].*?))(?:[ \t]+#.*|[ \t]*)\n`)
)

// parseEnv is not godotenv, which silently changes values such as pa$5word, "C:\path" and "say \"hi\"".
func parseEnv(text string) (map[string]string, error) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, errors.New("it is not UTF-8; save it as that")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF")) + "\n"
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, `$`)
	env := map[string]string{}
	for line := 1; text != ""; {
		read := envBlank.FindString(text)
		if read == "" {
			entry := envEntry.FindStringSubmatch(text)
			if entry == nil {
				return nil, fmt.Errorf("line %d is not NAME=value; look for a missing = or an open quote", line)
			}
			read, env[entry[1]] = entry[0], unescape.Replace(entry[2])+entry[3]+entry[4]
		}
		text, line = text[len(read):], line+strings.Count(read, "\n")
	}
	return env, nil
}
