package githubtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Status is a commit status.
type Status struct {
	SHA         string `json:"-"`
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

// Statuses lists all that a commit was given, oldest first.
func (r *Repo) Statuses(sha string) []Status {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.statuses), func(s Status) bool { return s.SHA != sha })
}

// SetStatus adds a status, as another service would, and returns its delivery.
func (r *Repo) SetStatus(s Status) Delivery {
	r.server.mu.Lock()
	r.statuses = append(r.statuses, s)
	r.server.mu.Unlock()
	return r.Event("status", object{"sha": s.SHA, "context": s.Context, "state": s.State})
}

// SetCheck sets a check run of a commit, and returns its delivery. With no conclusion it is in progress.
func (r *Repo) SetCheck(sha, name, conclusion string) Delivery {
	r.set(sha+"/check_runs", name, object{"name": name}, conclusion)
	action := "completed"
	if conclusion == "" {
		action = "created"
	}
	return r.Event("check_run", object{"action": action, "check_run": object{"head_sha": sha}})
}

// SetSuite sets an App's check suite of a commit, which has so many runs.
func (r *Repo) SetSuite(sha, app string, runs int, conclusion string) {
	r.set(sha+"/check_suites", app, object{"app": object{"slug": app, "name": app}, "latest_check_runs_count": runs}, conclusion)
}

func (r *Repo) set(list, name string, check object, conclusion string) {
	check["status"], check["conclusion"] = "in_progress", nil
	if conclusion != "" {
		check["status"], check["conclusion"] = "completed", conclusion
	}
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	if r.checks[list] == nil {
		r.checks[list] = map[string]any{}
	}
	r.checks[list][name] = check
}

func (s *Server) listChecks(list string) repoHandler {
	return func(w http.ResponseWriter, r *http.Request, repo snapshot) {
		s.mu.Lock()
		defer s.mu.Unlock()
		replyPage(w, r, list, repo.git.checks[r.PathValue("sha")+"/"+list])
	}
}

func getCombinedStatus(w http.ResponseWriter, r *http.Request, repo snapshot) {
	latest := map[string]any{}
	for _, status := range repo.git.Statuses(r.PathValue("sha")) {
		latest[status.Context] = status
	}
	replyPage(w, r, "statuses", latest)
}

func replyPage(w http.ResponseWriter, r *http.Request, list string, byName map[string]any) {
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	page, size = max(page, 1), min(cmp.Or(size, 30), 100)
	items := []any{}
	for i, name := range slices.Sorted(maps.Keys(byName)) {
		if i/size == page-1 {
			items = append(items, byName[name])
		}
	}
	if page*size < len(byName) {
		w.Header().Set("Link", "<"+r.URL.Path+"?page="+strconv.Itoa(page+1)+`>; rel="next"`)
	}
	reply(w, http.StatusOK, object{"total_count": len(byName), list: items})
}

func (s *Server) createStatus(w http.ResponseWriter, r *http.Request, repo snapshot) {
	s.mu.Lock()
	grant := s.grants[credential(r)]
	s.mu.Unlock()
	asApp := repo.Installed && slices.Contains(grant.Repositories, repo.ID) && grant.Permissions["statuses"] == "write"
	status := Status{SHA: r.PathValue("sha")}
	err := json.NewDecoder(r.Body).Decode(&status)
	switch {
	case !asApp && (credential(r) != s.Token || repo.Foreign):
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	case err != nil, !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State),
		utf8.RuneCountInString(status.Description) > 140, strings.ContainsFunc(status.Description, func(r rune) bool { return r > 0xFFFF }):
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
	default:
		repo.git.SetStatus(status)
		reply(w, http.StatusCreated, status)
	}
}
