package githubtest

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // it serves tests only
	"os/exec"
	"strings"
)

// serveClones answers Git's smart HTTP protocol, for fetches, to whoever may read a repository's contents.
func (s *Server) serveClones(site *http.ServeMux) {
	backend := s.asReader("contents", func(w http.ResponseWriter, r *http.Request, repo snapshot) {
		git, _ := exec.LookPath("git") // every repository was made with it
		r.URL.Path = "/" + r.PathValue("service")
		env := []string{"GIT_PROJECT_ROOT=" + repo.git.dir, "GIT_HTTP_EXPORT_ALL=1"}
		program := cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}
		program.ServeHTTP(w, r)
	})
	clones := http.NewServeMux()
	clones.HandleFunc("/{owner}/{name}/{service...}", func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		r.Header.Set("Authorization", "Bearer "+token)
		r.SetPathValue("name", strings.TrimSuffix(r.PathValue("name"), ".git"))
		backend(w, r)
	})
	site.Handle("/", clones)
}
