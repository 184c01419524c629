package githubtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A snapshot is a repository's settings as they were when a request came.
type snapshot struct {
	Options
	ID, installation int64
	owner, name      string
	git              *Repo
}

type repoHandler func(http.ResponseWriter, *http.Request, snapshot)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /app/installations/{installation}/access_tokens", s.asApp(s.createToken))
	mux.HandleFunc("GET /app", s.asApp(s.getApp))
	mux.HandleFunc("GET /app/installations", s.asApp(s.listInstallations))
	mux.HandleFunc("POST /app-manifests/{code}/conversions", s.convertManifest)
	mux.HandleFunc("GET /rate_limit", s.getRateLimit)
	for _, path := range []string{"/repos/{owner}/{name}", "/repositories/{id}"} {
		repo := "GET " + path
		mux.HandleFunc(repo, s.asReader("metadata", s.getRepository))
		mux.HandleFunc(repo+"/installation", s.asApp(s.withRepo(s.getInstallation)))
		mux.HandleFunc(repo+"/commits/{ref...}", s.asReader("contents", getCommit))
		mux.HandleFunc(repo+"/commits/{sha}/check-runs", s.asReader("checks", s.listChecks("check_runs")))
		mux.HandleFunc(repo+"/commits/{sha}/check-suites", s.asReader("checks", s.listChecks("check_suites")))
		mux.HandleFunc(repo+"/commits/{sha}/status", s.asReader("statuses", getCombinedStatus))
		mux.HandleFunc(repo+"/contents/{path...}", s.asReader("contents", getSubmodule))
		mux.HandleFunc(repo+"/tarball", s.asReader("contents", s.getTarball))
		mux.HandleFunc(repo+"/tarball/{ref...}", s.asReader("contents", s.getTarball))
		mux.HandleFunc("POST "+path+"/statuses/{sha}", s.asReader("statuses", s.createStatus))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") })
	return mux
}

// getRateLimit knows only the personal token, and reports no figures.
func (s *Server) getRateLimit(w http.ResponseWriter, r *http.Request) {
	if token := credential(r); token != "" && token != s.Token {
		refuse(w, http.StatusUnauthorized, "Bad credentials")
		return
	}
	reply(w, http.StatusOK, object{"resources": object{}})
}

// withRepo finds the repository by id or by name. A former name redirects to the id.
func (s *Server) withRepo(next repoHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked := r.PathValue("owner") + "/" + r.PathValue("name")
		repo, found := s.find(asked, r.PathValue("id"))
		switch {
		case !found:
			refuse(w, http.StatusNotFound, "Not Found")
		case r.PathValue("id") == "" && !strings.EqualFold(asked, repo.owner+"/"+repo.name):
			w.Header().Set("Location", fmt.Sprint(s.URL, "/repositories/", repo.ID, strings.TrimPrefix(r.URL.RequestURI(), "/repos/"+asked)))
			refuse(w, http.StatusMovedPermanently, "Moved Permanently")
		default:
			next(w, r, repo)
		}
	}
}

func (s *Server) find(fullName, id string) (snapshot, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.repos {
		if r == s.names[strings.ToLower(fullName)] || fmt.Sprint(r.ID) == id {
			return snapshot{r.options, r.ID, r.installation, r.owner, r.name, r}, true
		}
	}
	return snapshot{}, false
}

func (repo snapshot) summary() object {
	return object{
		"id": repo.ID, "name": repo.name, "full_name": repo.owner + "/" + repo.name, "owner": object{"login": repo.owner},
		"private": repo.Private, "default_branch": repo.DefaultBranch,
	}
}

func (s *Server) getRepository(w http.ResponseWriter, r *http.Request, repo snapshot) {
	body := repo.summary()
	// These are a user's permissions: an App has none of them, and a stranger is told nothing.
	if token := credential(r); token != "" {
		user := token == s.Token
		body["permissions"] = object{"admin": false, "push": user && !repo.Foreign, "pull": user}
	}
	reply(w, http.StatusOK, body)
}

func getCommit(w http.ResponseWriter, r *http.Request, repo snapshot) {
	ref := r.PathValue("ref")
	if ref == "HEAD" {
		ref = "refs/heads/" + repo.DefaultBranch
	}
	c, err := repo.git.lookUp(ref)
	if err != nil {
		if refs, _ := repo.git.git("", "for-each-ref", "--count=1"); refs == "" {
			refuse(w, http.StatusConflict, "Git Repository is empty.")
			return
		}
		refuse(w, http.StatusUnprocessableEntity, "No commit found for SHA: "+r.PathValue("ref"))
		return
	}
	etag := `"` + c.sha + `"`
	w.Header().Set("ETag", etag)
	switch {
	case r.Header.Get("If-None-Match") == etag:
		w.WriteHeader(http.StatusNotModified)
	case strings.HasSuffix(r.Header.Get("Accept"), ".sha"):
		fmt.Fprint(w, c.sha)
	default:
		reply(w, http.StatusOK, object{"sha": c.sha, "commit": object{
			"message": c.message, "author": object{"date": timestamp(c.authored)}, "committer": object{"date": timestamp(c.committed)},
		}})
	}
}

// getSubmodule is the contents of a path, of which only submodules are served.
func getSubmodule(w http.ResponseWriter, r *http.Request, repo snapshot) {
	ref, name := cmp.Or(r.URL.Query().Get("ref"), "HEAD"), r.PathValue("path")
	entry, _ := repo.git.git("", "ls-tree", "--end-of-options", ref, name)
	fields := strings.Fields(entry)
	if len(fields) < 3 || fields[1] != "commit" {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	address, _ := repo.git.git("", "config", "--blob="+ref+":.gitmodules", "submodule."+name+".url")
	reply(w, http.StatusOK, object{"type": "submodule", "path": name, "sha": fields[2], "submodule_git_url": strings.TrimSpace(address)})
}

// A link is the right to download one commit for five minutes.
type link struct {
	repo    *Repo
	sha     string
	expires time.Time
}

func (s *Server) getTarball(w http.ResponseWriter, r *http.Request, repo snapshot) {
	c, err := repo.git.lookUp(cmp.Or(r.PathValue("ref"), repo.DefaultBranch))
	if err != nil {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	token := rand.Text()
	s.mu.Lock()
	s.links[token] = link{repo.git, c.sha, time.Now().Add(5 * time.Minute)}
	s.mu.Unlock()
	w.Header().Set("Location", fmt.Sprintf("%s/%s/%s/legacy.tar.gz/%s?token=%s", s.codeload.URL, repo.owner, repo.name, c.sha, token))
	w.WriteHeader(http.StatusFound)
}

func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	l := s.links[r.URL.Query().Get("token")]
	s.mu.Unlock()
	if time.Now().After(l.expires) {
		http.NotFound(w, r)
		return
	}
	data, err := l.repo.Tarball(l.sha)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/x-gzip")
	_, _ = w.Write(data)
}
