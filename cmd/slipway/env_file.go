package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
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
	env, err := deployment.ParseEnv(string(text))
	if err != nil {
		return nil, fmt.Errorf("--env-file %s: %w", name, err)
	}
	return env, nil
}
