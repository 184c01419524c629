package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/services/fetcher"
)

func TestTheEnvironmentOverridesTheSavedApp(t *testing.T) {
	data := t.TempDir()
	saved := "\uFEFF{\"id\": 7, \"pem\": \"key\", \"webhook_secret\": \"saved\",\r\n\"api_url\": \"https://git.example.com\"}\r\n"
	if err := os.WriteFile(appFile(data), []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]string{
		"TOKEN=any":             "7 key saved",
		"WEBHOOK_SECRET=mine\n": "7 key mine",
		"APP_ID=7":              "7 key saved",
		"APP_ID=8":              "8  ",
		"API_URL=https://GIT.example.com/api/v3/": "7 key saved",
		"API_URL=https://other.example.com":       "0  ",
	} {
		name, value, _ := strings.Cut(variable, "=")
		g, err := readGitHub(data, func(asked string) string { return map[string]string{"SLIPWAY_GITHUB_" + name: value}[asked] })
		if got := fmt.Sprintf("%d %s %s", g.AppID, g.AppKey, g.webhookSecret); err != nil || got != want {
			t.Errorf("with %q got %q, %v; want %q", variable, got, err, want)
		}
	}
}

func TestWhichURLsGitHubCanReach(t *testing.T) {
	for host, want := range map[string][2]bool{ // from github.com, and from an Enterprise Server
		"mcp.example.com": {true, true}, "203.0.113.5:7420": {true, true},
		"10.1.2.3": {false, true}, "100.64.0.9": {false, true}, "[fd00::1]": {false, true}, "buildbox": {false, true}, "mcp.internal": {false, true},
		"": {}, "localhost:7420": {}, "app.LOCALHOST.": {}, "127.0.0.1": {}, "[::1]:80": {}, "0.0.0.0": {},
	} {
		if got := [2]bool{reachable("http://"+host, ""), reachable("http://"+host, "https://git.example.com")}; got != want {
			t.Errorf("%q: got %v, want %v", host, got, want)
		}
	}
}

func TestTheManifestGoesToTheSiteOfTheAPI(t *testing.T) {
	for api, site := range map[string]string{
		"": "https://github.com", "https://api.acme.ghe.com": "https://acme.ghe.com",
		"https://git.example.com": "https://git.example.com", "https://git.example.com:8443/api/v3/": "https://git.example.com:8443",
	} {
		got, err := fetcher.GitHub{APIURL: api}.ManifestURL("acme", "S")
		if want := site + "/organizations/acme/settings/apps/new?state=S"; err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
