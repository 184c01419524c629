package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) secretCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "secret",
		Short:   "List and change a server's variables",
		Long:    "List and change a server's variables. Each is stored encrypted, and cannot be read back.\nA change restarts the server with no build, once it has started with it.",
		Example: "  slipway secret set weather API_KEY",
	}, c.secretLsCommand(), c.secretSetCommand(), c.settingsCommand(&cobra.Command{
		Use:     "rm NAME KEY...",
		Short:   "Remove variables",
		Example: "  slipway secret rm weather API_KEY",
		Args:    takes(2, math.MaxInt),
	}, func(request *client.SettingsRequest, keys []string) error {
		request.Unset = keys
		return nil
	}))
}

func (c *cli) secretLsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls NAME",
		Short:   "List the names of a server's variables",
		Example: "  slipway secret ls weather",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			server, err := api.Status(ctx, args[0])
			if err != nil {
				return err
			}
			type secret struct {
				Name    string `json:"name"`
				Pending bool   `json:"pending"`
			}
			var text strings.Builder
			secrets := []secret{}
			for _, name := range server.Env {
				mark := pendingMark(server, name)
				secrets = append(secrets, secret{name, mark != ""})
				text.WriteString(name + mark + "\n")
			}
			return c.print(secrets, "%s", &text)
		}),
	}
}

func pendingMark(server client.Server, setting string) string {
	if slices.Contains(server.Pending, setting) {
		return " (pending)"
	}
	return ""
}

func (c *cli) secretSetCommand() *cobra.Command {
	var file string
	cmd := c.settingsCommand(&cobra.Command{
		Use:   "set NAME [KEY | KEY=VALUE...]",
		Short: "Set variables",
		Long:  "Set variables. The value of a KEY on its own is asked for, or read from stdin without its last newline.",
		Example: `  slipway secret set weather API_KEY
  slipway secret set weather TLS_KEY < key.pem
  slipway secret set weather --env-file weather.env`,
		Args: takes(1, math.MaxInt),
	}, func(request *client.SettingsRequest, args []string) (err error) {
		request.Env, err = c.readSecrets(file, args)
		return err
	})
	cmd.Flags().StringVar(&file, "env-file", "", "a `file` of NAME=value lines, in which $ is not expanded")
	return cmd
}

// readSecrets does not quote an argument that is no name, since it may be a value.
func (c *cli) readSecrets(file string, args []string) (map[string]string, error) {
	if len(args) == 1 && !strings.Contains(args[0], "=") {
		// Only a header has a '-' in its name, and so do many values.
		notHeader := strings.Contains(args[0], "-") && http.CanonicalHeaderKey(args[0]) != args[0]
		if notHeader || deployment.ValidateEnv(map[string]string{args[0]: ""}) != nil {
			return nil, errors.New("that KEY cannot be set; use letters, digits and '_' (or a header, as in X-Api-Key), and no switch of a loader or a runtime, such as PATH")
		}
		value, err := c.askSecret(args[0])
		if err != nil {
			return nil, err
		}
		if value == "" { // more often a pipe that failed than a wish
			return nil, fmt.Errorf("no value was given; to set an empty one, write %s=", args[0])
		}
		args = []string{args[0] + "=" + value}
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Index(arg, "=") < 1 }) {
		return nil, errors.New("give each variable as KEY=VALUE, or one KEY alone to have its value read")
	}
	env, err := readEnv(file, args)
	if err == nil && len(env) == 0 {
		err = errors.New("there is nothing to set; give a KEY, KEY=VALUE, or an --env-file with variables in it")
	}
	return env, err
}

func (c *cli) askSecret(name string) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return c.promptSecret(name)
	}
	const slack = len("\uFEFF\r\n")
	text, err := io.ReadAll(io.LimitReader(os.Stdin, int64(deployment.MaxValue+slack+1)))
	if len(text) > deployment.MaxValue+slack {
		return "", fmt.Errorf("the value of %s is over the limit of %d KB; give a shorter one", name, deployment.MaxValue>>10)
	}
	value, ended := strings.CutSuffix(strings.TrimPrefix(string(text), "\uFEFF"), "\n")
	if ended {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, err
}

// promptSecret reads a line with the echo off, and turns it on again after Ctrl-C too.
func (c *cli) promptSecret(name string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c.notes.printf("Value of %s (one line, not shown): ", name)
	defer c.notes.printf("\n")
	var value []byte
	read := make(chan error, 1)
	go func() {
		var err error
		value, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case err := <-read:
		return string(value), err
	case <-interrupted.Done():
		return "", errors.Join(errors.New("interrupted; nothing was set"), term.Restore(fd, state))
	}
}
