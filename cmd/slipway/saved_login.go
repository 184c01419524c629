package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// login is where the platform is and the token for it: the content of client.json.
type login struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	Team  string `json:"team,omitempty"`
}

func loginFile(data string) string { return filepath.Join(data, "client.json") }

func readLogin(data string) (l login, err error) {
	if data == "" {
		return l, errNoData
	}
	err = readJSON(loginFile(data), &l, `JSON with a "url" and a "token"; delete it and start slipway up again`)
	return l, err
}

func (l login) save(data string) error { return writeJSON(loginFile(data), l) }

// findLogin never sends the saved token to another URL than the one saved with it.
func findLogin(data string, getenv func(string) string) (login, error) {
	given := login{URL: strings.TrimRight(getenv("SLIPWAY_URL"), "/"), Token: strings.TrimSpace(getenv("SLIPWAY_TOKEN"))}
	if given.URL != "" && given.Token != "" {
		return given, nil
	}
	saved, err := readLogin(data)
	switch {
	case given.URL != "" && given.URL != saved.URL:
		return given, errors.New("SLIPWAY_URL is set without SLIPWAY_TOKEN; set both, or neither")
	case errors.Is(err, os.ErrNotExist):
		return given, fmt.Errorf("there is no platform to talk to, as %s does not exist; start one with slipway up, use one with slipway login, "+
			"or set SLIPWAY_DATA to its data folder, or SLIPWAY_URL and SLIPWAY_TOKEN", loginFile(data))
	}
	return login{URL: saved.URL, Token: cmp.Or(given.Token, saved.Token), Team: saved.Team}, err
}

// api returns a client of the platform, for the team that the command acts in.
func (c *cli) api() (*client.Client, error) {
	l, err := findLogin(c.data, os.Getenv)
	if err != nil {
		return nil, err
	}
	return client.New(l.URL, l.Token, c.team), nil
}

// withAPI makes a command of a function that talks to the platform.
func (c *cli) withAPI(run func(ctx context.Context, api *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := c.api()
		if err != nil {
			return err
		}
		debug.SetGCPercent(400) // most commands then end before a first collection
		return run(cmd.Context(), api, args)
	}
}
