package githubtest

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// Options are a repository's settings. The zero value is a public repository of
// the user's, on the branch main, without the App.
type Options struct {
	Private       bool
	Installed     bool // the App is installed on it
	Foreign       bool // the user may not push to it, nor see it if it is private
	DefaultBranch string
}

// A Repo is a repository on a Server.
type Repo struct {
	ID int64

	server *Server
	dir    string // of Git's own files

	// These are guarded by the server's lock.
	options      Options
	owner, name  string
	installation int64
	statuses     []Status
	checks       map[string]map[string]any // by commit/list, then by name

	commitMu sync.Mutex
	tarballs sync.Map // by commit
}

// Create adds a repository, named as owner/name, whose first commit holds the
// files, in the notation of Commit. With no files it has no commit.
func (s *Server) Create(fullName string, files map[string]string, o Options) (*Repo, error) {
	o.DefaultBranch = cmp.Or(o.DefaultBranch, "main")
	dir, err := os.MkdirTemp(s.dir, "repo-")
	if err != nil {
		return nil, err
	}
	r := &Repo{server: s, dir: dir, options: o}
	if _, err := r.git("", "init", "--bare", "--template=", "--initial-branch="+o.DefaultBranch); err != nil {
		return nil, err
	}
	if len(files) > 0 {
		if _, err := r.Commit(o.DefaultBranch, "First commit", files); err != nil {
			return nil, err
		}
	}
	s.add(r, fullName)
	return r, nil
}

// CreateFromFolder adds a repository whose first commit holds what git add takes
// from a folder. The folder is left as it is.
func (s *Server) CreateFromFolder(fullName, folder string, o Options) (*Repo, error) {
	r, err := s.Create(fullName, nil, o)
	if err != nil {
		return nil, err
	}
	if _, err := r.git("", "--work-tree="+folder, "add", "--all"); err != nil {
		return nil, err
	}
	_, err = r.git("", "--work-tree="+folder, "commit", "--message=First commit")
	return r, err
}

// Open adds an existing repository: a bare one, or the .git of a checkout. Its
// default branch is that of its HEAD unless the options name one. Commit and Tag write to it.
func (s *Server) Open(fullName, gitDir string, o Options) (*Repo, error) {
	r := &Repo{server: s, dir: gitDir, options: o}
	if o.DefaultBranch == "" {
		head, err := r.git("", "symbolic-ref", "--short", "HEAD")
		if err != nil {
			return nil, err
		}
		r.options.DefaultBranch = strings.TrimSpace(head)
	}
	s.add(r, fullName)
	return r, nil
}

func (s *Server) add(r *Repo, fullName string) {
	s.mu.Lock()
	r.ID = int64(1001 + len(s.repos))
	r.checks = map[string]map[string]any{}
	s.repos = append(s.repos, r)
	s.mu.Unlock()
	r.Rename(fullName)
}

// Rename gives the repository a new owner/name. The old one redirects until
// another repository takes it.
func (r *Repo) Rename(fullName string) {
	s := r.server
	s.mu.Lock()
	defer s.mu.Unlock()
	r.owner, r.name, _ = strings.Cut(fullName, "/")
	s.names[strings.ToLower(fullName)] = r
	if !slices.Contains(s.owners, r.owner) {
		s.owners = append(s.owners, r.owner)
	}
	r.installation = int64(slices.Index(s.owners, r.owner) + 1)
}

// SetInstalled installs the App on the repository, or removes it.
func (r *Repo) SetInstalled(installed bool) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.options.Installed = installed
}

// SetDefaultBranch makes another branch the default.
func (r *Repo) SetDefaultBranch(branch string) error {
	r.server.mu.Lock()
	r.options.DefaultBranch = branch
	r.server.mu.Unlock()
	_, err := r.git("", "symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

// SetRef forces a full ref to a commit, or with none deletes it.
func (r *Repo) SetRef(ref, sha string) error {
	_, err := r.git("", "update-ref", ref, cmp.Or(sha, strings.Repeat("0", 40)))
	return err
}

// Commit writes files and removes paths on a branch, and returns the new commit.
// A new branch starts from the default one. A text that begins with "#!" is
// executable, "-> target" is a symbolic link, and "submodule SHA" a submodule named for its path.
func (r *Repo) Commit(branch, message string, files map[string]string, remove ...string) (sha string, err error) {
	r.commitMu.Lock()
	defer r.commitMu.Unlock()
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\ncommitter %s <%s> now\ndata %d\n%s\n", branch, authorName, authorEmail, len(message), message)
	for _, from := range []string{"refs/heads/" + branch, "HEAD"} {
		if parent, err := r.Head(from); err == nil {
			fmt.Fprintf(&script, "from %s\n", parent)
			break
		}
	}
	for _, name := range remove {
		fmt.Fprintf(&script, "D %q\n", name)
	}
	for name, text := range files {
		if commit, ok := strings.CutPrefix(text, "submodule "); ok {
			fmt.Fprintf(&script, "M 160000 %s %q\n", commit, name)
			continue
		}
		mode := "100644"
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			mode, text = "120000", target
		} else if strings.HasPrefix(text, "#!") {
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline %q\ndata %d\n%s\n", mode, name, len(text), text)
	}
	out, err := r.git(script.String()+"\nget-mark :1\n", "fast-import", "--quiet", "--date-format=now")
	return strings.TrimSpace(out), err
}

// Tag puts an annotated tag on a ref.
func (r *Repo) Tag(name, ref string) error {
	_, err := r.git("", "tag", "--annotate", "--message="+name, name, ref)
	return err
}

// Head returns the commit that a branch, a tag or a short hash names.
func (r *Repo) Head(ref string) (sha string, err error) {
	c, err := r.lookUp(ref)
	return c.sha, err
}

// Tarball returns what a download of a commit gets. It is made once and kept,
// so a benchmark that calls this first does not time git.
func (r *Repo) Tarball(sha string) ([]byte, error) {
	r.server.mu.Lock()
	top := fmt.Sprintf("%s-%s-%.7s/", r.owner, r.name, sha)
	r.server.mu.Unlock()
	if data, ok := r.tarballs.Load(sha); ok {
		return data.([]byte), nil
	}
	out, err := r.git("", "archive", "--format=tar.gz", "--prefix="+top, sha)
	if err != nil {
		return nil, err
	}
	data := []byte(out)
	r.tarballs.Store(sha, data)
	return data, nil
}
