package deployment

import (
	"cmp"
	"path"
	"strings"
)

// Kind is the sort of place that a source is.
type Kind string

// The kinds of source.
const (
	GitHub Kind = "github"
	Upload Kind = "upload"
	NPM    Kind = "npm"
	PyPI   Kind = "pypi"
	Remote Kind = "remote"
)

// Source is where a server's code comes from. It never holds the commit that is live.
type Source struct {
	Kind  Kind   `json:"kind"`
	Owner string `json:"owner,omitempty"`
	Repo  string `json:"repo,omitempty"`
	Ref   string `json:"ref,omitempty"` // empty for the default branch
	Dir   string `json:"dir,omitempty"`
	// Tree is BRANCH/DIR from a browser's URL. A branch may hold slashes, so the fetcher splits it.
	Tree string `json:"tree,omitempty"`
	// Path is a folder or an archive on the user's machine, and Upload its name in the store's uploads.
	Path   string `json:"path,omitempty"`
	Upload string `json:"upload,omitempty"`
	// Digest is what slipway apply found Path to hold, by which it knows whether to upload it again.
	Digest string `json:"digest,omitempty"`

	// Package is a name in a registry, and Version what was asked for: a release has the one that was installed.
	Package string `json:"package,omitempty"`
	Version string `json:"version,omitempty"`
	Command string `json:"command,omitempty"` // of the package's, the one that is the server
	Extras  string `json:"extras,omitempty"`  // of a Python package, divided by commas
	With    string `json:"with,omitempty"`    // Python requirements to install beside it, divided by spaces

	// URL is a remote server's. Only in a request may it have a user or a query: see TakeCredentials.
	URL string `json:"url,omitempty"`
}

// Origin is what the fetcher learned about a GitHub source.
type Origin struct {
	ID       int64  `json:"id"` // survives a rename
	FullName string `json:"full_name"`
	// Ref is refs/heads/NAME or refs/tags/NAME, and empty when the source names a commit.
	Ref          string `json:"ref,omitempty"`
	Installation int64  `json:"installation,omitempty"`
	// Writable is true where the App is installed or the token may push.
	Writable bool `json:"writable,omitempty"`
}

// String names the source for people.
func (s Source) String() string {
	text := s.Owner + "/" + s.Repo
	switch {
	case s.Kind == Upload:
		text = cmp.Or(s.Path, "an upload")
	case s.Published():
		text = string(s.Kind) + ":" + s.Requirement()
	case s.Kind == Remote:
		shown, _ := s.TakeCredentials()
		text = shown.URL
	case s.Tree != "":
		text += "/tree/" + s.Tree
	case s.Ref != "":
		text += "#" + s.Ref
	}
	if part := cmp.Or(s.Dir, s.Command); part != "" && part != "." {
		text += " (" + part + ")"
	}
	if s.With != "" {
		text += " with " + s.With
	}
	return text
}

// DefaultName is the last part of the source's folder, or else of the source, in lower-case letters,
// digits and hyphens. It is empty when nothing of that is left.
func (s Source) DefaultName() string {
	_, treeDir, _ := strings.Cut(s.Tree, "/")
	file := archiveSuffix.ReplaceAllString(strings.ReplaceAll(s.Path, `\`, "/"), "")
	pkg := s.Package
	if base := path.Base(pkg); base == "mcp" || base == "server" || base == "mcp-server" { // only the scope tells these apart
		pkg = strings.ReplaceAll(pkg, "/", "-")
	}
	for _, candidate := range []string{s.Dir, treeDir, s.Repo, file, pkg, site(s.URL)} {
		if name := NameOf(path.Base(candidate)); name != "" {
			return name
		}
	}
	return ""
}

// Same reports whether two sources are one repository, path, package or URL, whatever their refs, folders and versions.
// Code from any other source must not inherit a server's secrets and data unasked.
func (s Source) Same(other Source) bool {
	switch {
	case s.Kind != other.Kind:
		return false
	case s.Kind == PyPI:
		return NormalName(s.Package) == NormalName(other.Package)
	case s.Kind != GitHub:
		return s.Path == other.Path && s.Package == other.Package && s.URL == other.URL
	}
	return strings.EqualFold(s.Owner, other.Owner) && strings.EqualFold(s.Repo, other.Repo)
}
