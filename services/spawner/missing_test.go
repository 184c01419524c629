package spawner

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

var complaints = map[string]string{
	"Error: TAVILY_API_KEY environment variable is required\n    at file:///app/index.js:3:9": "TAVILY_API_KEY",
	"Please set SLACK_BOT_TOKEN and SLACK_TEAM_ID environment variables":                      "SLACK_BOT_TOKEN SLACK_TEAM_ID",
	"Missing required environment variables: A_ONE,B_TWO, IS_SET":                             "A_ONE B_TWO",
	"Missing environment variables:\n  - A_ONE\n  - B_TWO\nSee README_FIRST":                  "A_ONE B_TWO",
	"Error: set WEATHER_KEY first":                                                            "WEATHER_KEY",
	"Error: KEY is missing":                                                                   "KEY",
	"Error: process.env.DB_URL is not defined.":                                               "DB_URL",
	"    key = os.environ[\"API_KEY\"]\nKeyError: 'API_KEY'":                                  "API_KEY",
	"ValueError: Environment variable 'TOKEN' not found":                                      "TOKEN",
	"Error: GITHUB_PERSONAL_ACCESS_TOKEN not set":                                             "GITHUB_PERSONAL_ACCESS_TOKEN",
	`2027/01/04 required key APP_TOKEN missing value`:                                         "APP_TOKEN",
	`env: required environment variable "APP_TOKEN" is not set`:                               "APP_TOKEN",
	`{"level":"fatal","msg":"APP_TOKEN must be set"}`:                                         "APP_TOKEN",

	"ValidationError: 2 validation errors for Settings\napi_key\n  Field required [type=missing]\nis_set\n  Field required": "API_KEY",
	"ValidationError: 1 validation error for Tool\nname\n  Field required [type=missing]":                                   "",

	"{\n \"received\": \"undefined\",\n \"path\": [\n  \"ZOD_3\"\n ],\n \"message\": \"Required\"\n}": "ZOD_3",
	"{\n \"path\": [\n  \"ZOD_4\"\n ],\n \"message\": \"Invalid input: received undefined\"\n}":       "ZOD_4",
	"✖ Invalid input: expected string, received undefined\n  → at PRETTY":                             "PRETTY",
	"Invalid environment: { FLAT: [ 'Required' ] }":                                                   "FLAT",

	"Error: IS_SET is required":                                "",
	"KeyError: 'name'":                                         "",
	"KeyError: 'PATH'":                                         "",
	"Error [ERR_MODULE_NOT_FOUND]: package not found":          "",
	"ReferenceError: MAX_SIZE is not defined":                  "",
	"Warning: CACHE_DIR is not set":                            "",
	"  --token string   required unless APP_TOKEN is set":      "",
	"error: the following arguments are required: CONFIG_FILE": "",
	"Error: /app/DATA_FILE.json not found":                     "",
	"    if MAX_SIZE is missing:":                              "",
}

func TestMissingVariablesAreReadFromTheUsualWordings(t *testing.T) {
	for output, want := range complaints {
		got := missingVariables(output, func(name string) bool { return name == "IS_SET" })
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func FuzzWhatAServerPrintsYieldsOnlyUsableAdvice(f *testing.F) {
	for output := range complaints {
		f.Add(output + "\nat http://[::]:80/x. --mode stdio")
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, name := range missingVariables(output, func(name string) bool { return name == "IS_SET" }) {
			if name == "IS_SET" || deployment.ValidateEnv(map[string]string{name: ""}) != nil {
				t.Errorf("named %q", name)
			}
		}
		for _, e := range endpoints(&search{}, 80, output) {
			if !strings.HasPrefix(e.Path, "/") || e.Port != 80 {
				t.Errorf("would try %+v", e)
			}
		}
		if all := otherArguments("", output); len(all) > 10 || !slices.Contains(all, "stdio") {
			t.Errorf("would try %q", all)
		}
	})
}
