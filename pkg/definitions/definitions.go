// Package definitions reads and writes the TOML file that defines a team's servers, and works out how a
// team differs from one. It touches neither the disk nor the platform.
package definitions

import (
	"slices"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
)

// Limits on a file.
const (
	MaxSize    = 1 << 20
	maxServers = 1000
)

// lastUpload is the source that stands for whatever was last uploaded to a server.
const lastUpload = "upload"

// File is a team's definitions.
type File struct {
	Team    string   // none for a file that suits any team
	Servers []Server // by name

	name, text string
}

// Server is a server's definition. Its lists but Args are sorted, and a default is the zero value.
type Server struct {
	Name string
	// Source has a Path only if a file gave one, and that is relative to the file.
	Source     deployment.Source
	Args       []string
	Shared     bool
	AutoDeploy deployment.AutoDeploy
	Hidden     []string
	Secrets    []string
	TeamKeys   []string
	MemberKeys []string
	Egress     []string
}

// Current is a server as the platform has it.
type Current struct {
	client.Server
	Egress []string
}

// Export defines a team as it is.
func Export(team string, servers []Current) File {
	f := File{Team: team}
	for _, current := range servers {
		s := current.definition()
		// It is a path on somebody's machine, and may be anything on the one that applies the file.
		s.Source.Path, s.Source.Digest = "", ""
		f.Servers = append(f.Servers, s)
	}
	return f
}

func (c Current) definition() Server {
	s := Server{
		Name: c.Name, Source: c.Source, Args: c.Args, Shared: c.Shared, AutoDeploy: c.AutoDeploy.Chosen,
		Hidden: c.Hidden, Secrets: c.Env, TeamKeys: c.TeamKeys, MemberKeys: c.MemberKeys, Egress: c.Egress,
	}
	s.Source.Upload = ""
	if s.Source.Kind != deployment.GitHub && s.AutoDeploy != deployment.Off {
		s.AutoDeploy = "" // left from a source that was replaced, and without effect
	}
	return s.tidy()
}

// tidy gives each meaning one spelling.
func (s Server) tidy() Server {
	if s.Source.Dir == "." && s.Source.Tree == "" {
		s.Source.Dir = ""
	}
	if len(s.Args) == 0 {
		s.Args = nil
	}
	for _, names := range []*[]string{&s.Hidden, &s.Secrets, &s.TeamKeys, &s.MemberKeys, &s.Egress} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	if slices.Equal(s.Egress, []string{egress.Public}) {
		s.Egress = nil
	}
	return s
}

// rules is the server's egress with the default spelt out.
func (s Server) rules() []string {
	if s.Egress == nil {
		return []string{egress.Public}
	}
	return s.Egress
}

// without returns the items of a list that another lacks.
func without(list, other []string) (rest []string) {
	for _, item := range list {
		if !slices.Contains(other, item) {
			rest = append(rest, item)
		}
	}
	return rest
}
