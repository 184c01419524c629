package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway-mcp/slipway/services/fetcher"
)

// savedApp is the content of github.json.
type savedApp struct {
	fetcher.App
	APIURL string `json:"api_url"`
}

func appFile(data string) string { return filepath.Join(data, "github.json") }

type githubSettings struct {
	fetcher.GitHub
	webhookSecret string
}

// readGitHub lays the environment over the App in the data folder. There are no flags, so that no
// credential is on a command line.
func readGitHub(data string, getenv func(string) string) (g githubSettings, err error) {
	var saved savedApp
	if data != "" {
		err = readJSON(appFile(data), &saved, "the JSON that slipway github setup wrote; restore it, or delete it and run that again")
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return g, err
	}
	g.APIURL = cmp.Or(getenv("SLIPWAY_GITHUB_API_URL"), saved.APIURL)
	g.Token = getenv("SLIPWAY_GITHUB_TOKEN")
	if id := getenv("SLIPWAY_GITHUB_APP_ID"); id != "" {
		if g.AppID, err = strconv.ParseInt(id, 10, 64); err != nil {
			return g, errors.New("SLIPWAY_GITHUB_APP_ID is not a number; use the App ID from the App's settings page")
		}
	}
	if apiRoot(g.APIURL) != apiRoot(saved.APIURL) || g.AppID != 0 && g.AppID != saved.ID {
		saved = savedApp{} // its key is for no other GitHub, and no other App
	}
	g.AppID = cmp.Or(g.AppID, saved.ID)
	g.webhookSecret = cmp.Or(strings.TrimRight(getenv("SLIPWAY_GITHUB_WEBHOOK_SECRET"), "\r\n"), saved.WebhookSecret)
	if file := getenv("SLIPWAY_GITHUB_APP_KEY_FILE"); file != "" {
		if g.AppKey, err = os.ReadFile(file); err != nil {
			return g, fmt.Errorf("SLIPWAY_GITHUB_APP_KEY_FILE: %w", err)
		}
	} else if saved.Key != "" {
		g.AppKey = []byte(saved.Key)
	}
	return g, nil
}

// apiRoot is the same for every spelling of an API's URL.
func apiRoot(api string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(cmp.Or(api, fetcher.DefaultAPI)), "/"), "/api/v3")
}
