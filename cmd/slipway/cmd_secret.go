package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) secretCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "secret",
		Short: "List and change the variables of a server, of the team, or your own",
		Long: `List and change variables. Each is stored encrypted, and cannot be read back.
They come in three layers, each over the last:

  --team-wide   the team's, for the servers that name them in their team-keys
  NAME          a server's
  NAME --mine   yours, for the server's member-keys

A change restarts the instances that it concerns, with no build.`,
		Example: "  slipway secret set weather API_KEY",
	}, c.secretLsCommand(), c.secretSetCommand(), c.secretsCommand(&cobra.Command{
		Use:     "rm (NAME | --team-wide) KEY...",
		Short:   "Remove variables",
		Example: "  slipway secret rm weather API_KEY",
		Args:    takes(1, math.MaxInt),
	}, func(keys []string) (client.SecretsRequest, error) {
		if len(keys) == 0 {
			return client.SecretsRequest{}, errors.New("there is nothing to remove; give a KEY")
		}
		return client.SecretsRequest{Unset: keys}, nil
	}), c.rotateKeyCommand())
}

func (c *cli) secretSetCommand() *cobra.Command {
	var file string
	var files []string
	cmd := c.secretsCommand(&cobra.Command{
		Use:   "set (NAME | --team-wide) [KEY | KEY=VALUE...]",
		Short: "Set variables",
		Long:  "Set variables. The value of a KEY on its own is asked for, or read from stdin without its last newline.",
		Example: `  slipway secret set weather API_KEY
  slipway secret set weather TLS_KEY < key.pem
  slipway secret set weather --env-file weather.env
  slipway secret set weather --file GOOGLE_APPLICATION_CREDENTIALS=account.json
  slipway secret set weather GITHUB_TOKEN --mine
  slipway secret set --team-wide API_KEY`,
		Args: takes(0, math.MaxInt),
	}, func(args []string) (request client.SecretsRequest, err error) {
		if request.Files, err = readFiles(files); err != nil {
			return request, err
		}
		onlyFiles := len(files) > 0 && len(args) == 0 && file == ""
		if !onlyFiles {
			request.Env, err = c.readSecrets(file, args)
		}
		return request, err
	})
	cmd.Flags().StringArrayVar(&files, "file", nil, "`KEY=PATH`: the server gets the file read-only, and its path in KEY; - for stdin")
	cmd.Flags().StringVar(&file, "env-file", "", "a `file` of NAME=value lines, in which $ is not expanded")
	return cmd
}

// readFiles quotes no path, since a value may have been given for one.
func readFiles(flags []string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, flag := range flags {
		name, path, _ := strings.Cut(flag, "=")
		if path == "" || deployment.ValidateKeys([]string{name}) != nil {
			return nil, errors.New("--file takes KEY=PATH, with a KEY of letters, digits and '_' that is no switch of a loader or a runtime")
		}
		content, err := readSecretFile(path)
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the file for %s: %w; check its path", name, err)
		}
		if len(content) == 0 {
			return nil, fmt.Errorf("the file for %s is empty; check its path", name)
		}
		files[name] = content
	}
	return files, nil
}

// readSecretFile stops just past the limit.
func readSecretFile(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, deployment.MaxFile+1))
}

// readSecrets does not quote an argument that is no name, since it may be a value.
func (c *cli) readSecrets(file string, args []string) (map[string]string, error) {
	if len(args) == 1 && !strings.Contains(args[0], "=") {
		// Only a header has a '-' in its name, and so do many values.
		notHeader := strings.Contains(args[0], "-") && http.CanonicalHeaderKey(args[0]) != args[0]
		if notHeader || deployment.ValidateEnv(map[string]string{args[0]: ""}) != nil {
			return nil, errors.New("that KEY cannot be set; use letters, digits and '_' (or a header, as in X-Api-Key), " +
				"and no switch of a loader or a runtime, such as PATH")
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
