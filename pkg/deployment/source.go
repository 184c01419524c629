package deployment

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
