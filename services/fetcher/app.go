package fetcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Manifest describes the App that slipway needs. Deliveries go to webhook, if it is active.
func Manifest(name, home, redirect, webhook string, active bool) map[string]any {
	return map[string]any{
		"name": name, "url": home, "redirect_url": redirect, "public": false,
		"description":         "Deploys MCP servers on every push.",
		"hook_attributes":     map[string]any{"url": webhook, "active": active},
		"default_permissions": map[string]string{"metadata": "read", "contents": "read", "checks": "read", "statuses": "write"},
		// Every App gets the events of its installations.
		"default_events": []string{"push", "check_run", "check_suite", "status", "repository"},
	}
}

// ManifestURL is where a browser posts a manifest, for an organization or else for its user.
func (g GitHub) ManifestURL(organization, state string) (string, error) {
	c, err := newClient(g)
	if err != nil {
		return "", err
	}
	page := c.site()
	page.RawQuery = url.Values{"state": {state}}.Encode()
	if organization != "" {
		page.Path += "organizations/" + organization + "/"
	}
	page.Path += "settings/apps/new"
	return page.String(), nil
}

// An App is a GitHub App with its credentials.
type App struct {
	ID            int64  `json:"id"`
	Slug          string `json:"slug"`
	URL           string `json:"html_url"`
	Key           string `json:"pem,omitempty"`
	WebhookSecret string `json:"webhook_secret,omitempty"`
}

// InstallURL is where the App is given repositories.
func (a App) InstallURL() string { return a.URL + "/installations/new" }

// CreateApp exchanges the code that GitHub gave the browser for the new App. The code is a credential.
func (g GitHub) CreateApp(ctx context.Context, code string) (app App, err error) {
	c, err := newClient(g)
	if err != nil {
		return app, err
	}
	defer c.close()
	api := c.through(c.api)
	req, err := api.NewRequest(http.MethodPost, "app-manifests/"+url.PathEscape(code)+"/conversions", nil)
	if err == nil {
		_, err = api.Do(ctx, req, &app)
	}
	if err == nil && (app.ID == 0 || app.Key == "") {
		err = errors.New("its answer has no id or no key")
	}
	if err != nil {
		return app, fmt.Errorf("GitHub did not hand over the App: %w", withoutURL(err))
	}
	return app, nil
}

// An Installation is an account that has given the App repositories.
type Installation struct {
	ID           int64  `json:"id"`
	Account      string `json:"account"`
	Repositories string `json:"repositories"` // all or selected
	Suspended    bool   `json:"suspended"`
}

// Installations returns the App, without credentials, and where it is installed.
func (g GitHub) Installations(ctx context.Context) (app App, all []Installation, err error) {
	c, err := newClient(g)
	if err != nil {
		return app, nil, err
	}
	defer c.close()
	transport, err := c.app()
	if err != nil {
		return app, nil, err
	}
	api := c.through(transport)
	_, err = get(ctx, api, "app", &app)
	if err == nil {
		all, err = listInstallations(ctx, api)
	}
	if err != nil {
		return app, nil, c.explain(appError(err), deployment.Source{})
	}
	return app, all, nil
}

func listInstallations(ctx context.Context, api *github.Client) ([]Installation, error) {
	var all []Installation
	for page := 1; page != 0; {
		found, resp, err := api.Apps.ListInstallations(ctx, &github.ListOptions{Page: page, PerPage: 100})
		if err != nil {
			return nil, err
		}
		for _, i := range found {
			all = append(all, Installation{i.GetID(), i.GetAccount().GetLogin(), i.GetRepositorySelection(), i.SuspendedAt != nil})
		}
		page = resp.NextPage
	}
	return all, nil
}
