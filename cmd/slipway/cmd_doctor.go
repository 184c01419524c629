package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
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
		Long: `Check the sandbox, cgroups, runtimes, the host's npm, Python and Go registries, and the GitHub credentials,
and name the fix for each that fails. Run it as the platform's user, and with its settings.
It exits 1 if the sandbox or a GitHub credential is broken; slipway is of use without the rest.

--fix installs bubblewrap, npm and pip with the system's package manager (through sudo
unless you are root), and fetches the pinned bun and uv into your cache folder.`,
		Example: "  slipway doctor\n  slipway doctor --fix",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var unfixed error
			if fix {
				unfixed = c.installMissing(cmd.Context())
			}
			return errors.Join(unfixed, c.report(examine(cmd.Context(), c.data, fix)))
		},
	}
	cmd.Flags().BoolVar(&fix, "fix", false, "install what is missing")
	return cmd
}

func (c *cli) report(findings []finding) (err error) {
	var rows [][]string
	for _, f := range findings {
		var verdict string
		switch {
		case f.OK:
			verdict = "ok"
		case f.Optional:
			verdict = "warning"
		default:
			verdict = "broken"
			err = errors.Join(err, fmt.Errorf("the %s check failed", f.Name))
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
