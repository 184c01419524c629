package githubtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
)

const appSlug = "slipway-test"

// A Manifest is what a browser asked for, to create an App.
type Manifest struct {
	Organization string `json:"-"`
	Name, URL    string
	Public       bool
	Redirect     string `json:"redirect_url"`
	Hook         struct {
		URL    string
		Active bool
	} `json:"hook_attributes"`
	Permissions map[string]string `json:"default_permissions"`
	Events      []string          `json:"default_events"`
}

// Manifest is the last that was posted.
func (s *Server) Manifest() Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manifest
}

// newApp stands for GitHub's page and the user's click on it. The App is always the server's one.
func (s *Server) newApp(w http.ResponseWriter, r *http.Request) {
	m := Manifest{Organization: r.PathValue("organization")}
	if json.Unmarshal([]byte(r.PostFormValue("manifest")), &m) != nil || m.URL == "" || m.Hook.URL == "" || m.Redirect == "" {
		http.Error(w, "Invalid GitHub App configuration", http.StatusUnprocessableEntity)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifest, s.code = m, rand.Text()
	http.Redirect(w, r, m.Redirect+"?"+url.Values{"code": {s.code}, "state": {r.URL.Query().Get("state")}}.Encode(), http.StatusFound)
}

func (s *Server) app() object {
	return object{"id": s.AppID, "slug": appSlug, "html_url": s.api.URL + "/github-apps/" + appSlug}
}

func (s *Server) convertManifest(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.PathValue("code") != s.code {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	app := s.app()
	app["pem"] = string(s.AppKey)
	app["webhook_secret"] = s.WebhookSecret
	s.code = "" // it works once
	reply(w, http.StatusCreated, app)
}

func (s *Server) getApp(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, s.app()) }

func (s *Server) listInstallations(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	installations := []object{}
	for i, owner := range s.owners {
		if slices.ContainsFunc(s.repos, func(r *Repo) bool { return r.owner == owner && r.options.Installed }) {
			installations = append(installations, object{"id": i + 1, "account": object{"login": owner}, "repository_selection": "selected"})
		}
	}
	reply(w, http.StatusOK, installations)
}
