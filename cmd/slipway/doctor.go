package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// finding is the outcome of one check. The detail of a bad one names its fix.
type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Optional is set where slipway is still of use without it.
	Optional bool `json:"optional,omitempty"`
}

func (c *cli) doctorCommand() *cobra.Command {
	var fix bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can build and run servers",
		Long: `Check that this machine can build and run servers, and name the fix for what is missing.

--fix installs bubblewrap, npm and pip with the system's package manager (through sudo
unless you are root), and fetches the pinned bun and uv into your cache folder.`,
		Example: "  slipway doctor --fix",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var unfixed error
			if fix {
				unfixed = c.installMissing(cmd.Context())
			}
			return errors.Join(unfixed, c.report(examine(cmd.Context(), fix)))
		},
	}
	cmd.Flags().BoolVar(&fix, "fix", false, "install what is missing")
	return cmd
}

func examine(ctx context.Context, fix bool) []finding {
	tools := toolchain.New(toolchain.Config{})
	describe := func(p toolchain.Program, err error) (string, error) { return p.Version + " " + p.Path, err }
	language := func(name string) (string, error) {
		p, _, err := tools.Select(ctx, name, nil, nil)
		return describe(p, err)
	}
	tool := func(name string) (string, error) {
		if kept, _ := fs.Glob(os.DirFS(toolchain.DefaultDir()), name+"-*"); len(kept) == 0 && !fix {
			return "", errors.New("not fetched yet; run slipway doctor --fix, or let the first deploy fetch it")
		}
		return describe(tools.Tool(ctx, name))
	}
	checks := []struct {
		name     string
		optional bool
		run      func(name string) (string, error)
	}{
		{"sandbox", runtime.GOOS != "linux", func(string) (string, error) { return "bubblewrap, seccomp and namespaces work", sandbox.Check() }},
		{"node", true, language},
		{"npm", true, func(name string) (string, error) { return describe(tools.Tool(ctx, name)) }},
		{"bun", true, tool},
		{"python", true, language},
		{"uv", true, tool},
	}
	findings := make([]finding, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() {
			detail, err := check.run(check.name)
			if err != nil {
				detail = err.Error()
			}
			findings[i] = finding{Name: check.name, OK: err == nil, Detail: strings.TrimSpace(detail), Optional: check.optional}
		})
	}
	wg.Wait()
	return findings
}

func (c *cli) report(findings []finding) (err error) {
	var rows [][]string
	for _, f := range findings {
		verdict := "ok"
		if !f.OK && f.Optional {
			verdict = "missing"
		} else if !f.OK {
			verdict, err = "broken", fmt.Errorf("the %s check failed, so slipway up will not start", f.Name)
		}
		rows = append(rows, []string{verdict, f.Name, f.Detail})
	}
	if c.json {
		return errors.Join(err, c.out.document(findings))
	}
	c.out.table(rows)
	return err
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// installMissing installs bubblewrap, and the client through which each runtime's pinned tool is fetched.
func (c *cli) installMissing(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	commands, err := installCommands(onPath, os.Geteuid() == 0)
	for _, args := range commands {
		line := strings.Join(args, " ")
		c.notes.printf("Running %s\n", line)
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
		// One unreachable source fails a refresh of the lists, so only the last command decides.
		if err = cmd.Run(); err != nil {
			err = fmt.Errorf("%s: %w; put that right and run slipway doctor --fix again", line, err)
		}
	}
	return err
}

// installCommands says how to get what is missing on a system that has these programs.
func installCommands(has func(program string) bool, root bool) (commands [][]string, err error) {
	var missing []string
	if !has("bwrap") {
		missing = append(missing, "bubblewrap")
	}
	if has("node") && !has("npm") {
		missing = append(missing, "npm")
	}
	if has("python3") && !has("pip3") && !has("pip") && !has("uv") {
		missing = append(missing, "python3-pip")
	}
	if len(missing) == 0 {
		return nil, nil
	}
	packages := strings.Join(missing, " ")
	var lines []string
	switch {
	case has("apt-get"):
		lines = []string{"apt-get update", "env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends " + packages}
	case has("dnf"):
		lines = []string{"dnf install -y " + packages}
	case has("zypper"):
		lines = []string{"zypper --non-interactive install " + packages}
	case has("pacman"):
		lines = []string{"pacman -S --needed --noconfirm " + strings.Replace(packages, "python3-", "python-", 1)}
	case has("apk"):
		lines = []string{"apk add " + strings.Replace(packages, "python3-", "py3-", 1)}
	default:
		return nil, fmt.Errorf("this system's package manager is not one that slipway knows; install %s with it", packages)
	}
	if !root && !has("sudo") {
		return nil, fmt.Errorf("there is no sudo here; as root, run: %s", strings.Join(lines, " && "))
	}
	for _, line := range lines {
		if !root {
			line = "sudo " + line
		}
		commands = append(commands, strings.Fields(line))
	}
	return commands, nil
}
