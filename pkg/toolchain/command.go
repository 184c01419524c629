package toolchain

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

var userInfo = regexp.MustCompile(`://[^/\s]*@`)

// output runs a program of the host and returns what it printed. Its error
// holds the program's last words, without the passwords that URLs may carry.
func output(ctx context.Context, limit time.Duration, env []string, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(limited, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	// The root holds no project, so only the host's own settings apply.
	cmd.Dir = string(os.PathSeparator)
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", fmt.Errorf("%s did not finish in %s", args[0], limit)
	}
	lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
	last := strings.Join(lines[max(0, len(lines)-8):], "\n")
	return "", fmt.Errorf("%s: %w\n%s", args[0], err, userInfo.ReplaceAllString(last, "://"))
}
