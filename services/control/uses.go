package control

import (
	"path"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	keepDeployments = 50
	// linger is how long a deployment that has ended still holds all that it and its base refer to. Its
	// worker may not have noticed yet, and spawners and gateways may be reading the release before it.
	linger = 10 * time.Minute
)

// uses is the set of what must not be collected: names of blobs, whole folders of them, and ids of secrets
// or of their owners.
type uses map[string]bool

func (u uses) server(server deployment.Server) {
	u[server.Resolved.Snapshot.Name] = true
	u.settings(&server.Settings)
	u.pointer(server.Live)
}

// history adds what a server's deployments, newest first, still need, and returns those to delete.
func (u uses) history(server deployment.Server, history []deployment.Deployment, now time.Time) (spent []deployment.Deployment) {
	kept := map[string]bool{}
	if server.Removed == nil {
		for _, t := range keptReleases(server, history) {
			kept[t.first.ID], kept[t.last.ID] = true, true
			u.release(t.last.Release)
		}
	}
	for i, d := range history {
		switch {
		case abandoned(server, d, now):
			spent = append(spent, d)
			continue
		case !d.State.Final() || now.Sub(ended(d)) <= linger:
			u[path.Join(d.Server, d.ID)] = true
			u.pointer(d.Base)
			fallthrough
		case d.ID == server.Newest: // a change of settings may finish it
			u[d.Snapshot.Name] = true
			u.release(d.Release)
			u.settings(&d.Settings)
			if d.State != deployment.Live {
				u.settings(d.Undo)
			}
		case i >= keepDeployments && !kept[d.ID]:
			spent = append(spent, d)
			continue
		}
		u[d.Workspace.Name] = true
	}
	return spent
}

func (u uses) pointer(p *deployment.Pointer) {
	if p != nil {
		u[p.Handshake.Catalog.Name] = true
		u.release(&p.Release)
		u.settings(&p.Settings)
	}
}

func (u uses) release(r *deployment.Release) {
	if r != nil {
		for _, blob := range r.Blobs() {
			u[blob.Name] = true
		}
	}
}

func (u uses) settings(s *deployment.Settings) {
	if s != nil {
		u.ids(s.Env)
		u.ids(s.Team)
	}
}

func (u uses) ids(variables map[string]string) {
	for _, id := range variables {
		u[id] = true
	}
}

// abandoned reports whether a deployment's server was removed, or never took it.
func abandoned(server deployment.Server, d deployment.Deployment, now time.Time) bool {
	if d.Number > server.Count {
		return now.Sub(deployment.Born(d.ID)) > grace
	}
	return server.Removed != nil
}
