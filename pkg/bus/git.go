package bus

import "time"

// GitSubject is where builders ask fetchers to read a Git repository for a build.
const GitSubject = "git"

// MaxGitRequest bounds a request's body, so that it fits in one message.
const MaxGitRequest = 512 << 10

// A GitRequest is one request of Git's smart HTTP protocol for a fetch. With no Repo, it asks what the build may read.
type GitRequest struct {
	Deployment string `json:"deployment"` // its key
	Owner      string `json:"owner,omitempty"`
	Repo       string `json:"repo,omitempty"`
	Protocol   string `json:"protocol,omitempty"` // the Git-Protocol header
	Encoding   string `json:"encoding,omitempty"` // of Body
	Body       []byte `json:"body,omitempty"`     // for git-upload-pack; with none, the refs are listed
}

// A GitReply answers a GitRequest.
type GitReply struct {
	Error string `json:"error,omitempty"`
	// Passing says that the error is the fetcher's own, as when it is stopping.
	Passing bool `json:"passing,omitempty"`
	// Timeout is the longest that a fetcher takes over a request. It comes with Owners.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Host is GitHub's, and Owners are those whose repositories the build may read there.
	Host   string   `json:"host,omitempty"`
	Owners []string `json:"owners,omitempty"`
	// Upload names GitHub's answer, which the builder deletes once it has read it.
	Upload      string `json:"upload,omitempty"`
	ContentType string `json:"content_type,omitempty"`
}
