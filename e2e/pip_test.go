//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const rememberingPip = `#!/bin/sh
test -f "$0 $*" && exec cat "$0 $*"
exec "$(cat "$0.path")" "$@"
`

// rememberPip fills a folder with a pip3 that repeats what the host's says of its settings, and leaves all else to it.
// Every platform asks as it starts, which takes longer than most tests do.
func rememberPip(dir string) error {
	host, err := exec.LookPath("pip3")
	if err != nil {
		return nil //nolint:nilerr // there is nothing to remember
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	pip := filepath.Join(dir, "pip3")
	for _, question := range []string{"config list", "install --help"} {
		ask := exec.Command(host, strings.Fields(question)...)
		ask.Dir, ask.Env = "/", environment("COLUMNS=1000")
		answer, err := ask.Output()
		if err != nil {
			return fmt.Errorf("pip3 %s: %w", question, err)
		}
		if err := os.WriteFile(pip+" "+question, answer, 0o600); err != nil {
			return err
		}
	}
	if err := os.WriteFile(pip+".path", []byte(host), 0o600); err != nil {
		return err
	}
	return os.WriteFile(pip, []byte(rememberingPip), 0o700)
}

// withQuickPip puts that pip3 first, unless the variables could change its answers.
func withQuickPip(env []string) []string {
	if slices.ContainsFunc(env, func(v string) bool {
		return strings.HasPrefix(v, "PIP_") || strings.HasPrefix(v, "HOME=") || strings.HasPrefix(v, "PATH=")
	}) {
		return env
	}
	return append(env, "PATH="+quickPip+":"+os.Getenv("PATH"))
}
