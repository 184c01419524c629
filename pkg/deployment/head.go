package deployment

import "time"

// AutoDeploy says when a push deploys a server.
type AutoDeploy string

// The modes of auto-deploy.
const (
	OnPush   AutoDeploy = "push"
	OnChecks AutoDeploy = "checks"
	Off      AutoDeploy = "off"
)

// StatusPrefix begins the context of each commit status that slipway writes. No deployment waits for those.
const StatusPrefix = "slipway/"

// Follows is the mode in force, a pause aside. Only a branch or a tag on GitHub can be followed, and
// by default only in a repository of the team's own.
func (s *Server) Follows() AutoDeploy {
	switch {
	case s.Removed != nil || s.Source.Kind != GitHub || s.Origin.Ref == "":
		return Off
	case s.AutoDeploy != "":
		return s.AutoDeploy
	case s.Origin.Writable:
		return OnPush
	}
	return Off
}

// Head is where the ref that a server follows points. The fetcher keeps it current, and control deploys it.
type Head struct {
	Origin Origin    `json:"origin"`
	SHA    string    `json:"sha,omitempty"`
	Asked  time.Time `json:"asked"` // when GitHub was asked, for the answer that last changed this record
	// Held says why the head is not to be deployed: its checks, a deleted branch, lost access.
	Held string `json:"held,omitempty"`
}
