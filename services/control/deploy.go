package control

import (
	"cmp"
	"context"
	"errors"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Deploy installs a server or updates one, and returns as soon as its deployment is queued.
func (c *Control) Deploy(ctx context.Context, caller Caller, request client.DeployRequest) (client.Server, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, err := c.team(ctx, caller, access.Deploy)
	if err != nil {
		return client.Server{}, err
	}
	if err := request.Source.Validate(); err != nil {
		return client.Server{}, invalid(err)
	}
	request = normalize(request)
	if err := c.checkDeploy(ctx, caller, team, request); err != nil {
		return client.Server{}, err
	}
	for {
		server, d, err := c.tryDeploy(ctx, caller, team, request)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return client.Server{}, err
		}
		return c.showServer(caller, team, server, d, c.instancesOf(server.ID)), nil
	}
}

// normalize gives a request its name, and turns any credentials in its source into variables, which are sealed.
func normalize(request client.DeployRequest) client.DeployRequest {
	source, credentials := request.Source.TakeCredentials()
	request.Source = source
	request.Env = merged(credentials, named(source, request.Env))
	request.Name = cmp.Or(request.Name, source.DefaultName())
	return request
}

func (c *Control) checkDeploy(ctx context.Context, caller Caller, team store.Team, request client.DeployRequest) error {
	if err := invalid(deployment.ValidateEnv(request.Env), deployment.ValidateArgs(request.Args),
		deployment.ValidateAutoDeploy(request.AutoDeploy, request.Source)); err != nil {
		return err
	}
	if request.Name == "" {
		return client.Errorf(client.Invalid, "no name can be made from %s; give one with --name", request.Source)
	}
	if err := deployment.ValidateName(request.Name); err != nil {
		return invalid(err)
	}
	if request.Source.Kind == deployment.Upload && caller.bundle == "" {
		return c.checkUpload(ctx, team, request.Source.Upload)
	}
	return nil
}

// tryDeploy gives ErrConflict if another write to the server came first.
func (c *Control) tryDeploy(
	ctx context.Context, caller Caller, team store.Team, request client.DeployRequest,
) (server deployment.Server, d deployment.Deployment, err error) {
	done, err := c.makeRoom(ctx, team, request.Name)
	defer done()
	if err != nil {
		return server, d, err
	}
	current, err := c.target(ctx, caller, team, request)
	if err != nil {
		return server, d, err
	}
	server = current.Value
	if server.Newest != "" {
		if _, err := c.catchUp(ctx, &server); err != nil {
			return server, d, err
		}
	}
	if err := c.applyDeploy(ctx, caller, &server, request); err != nil {
		return server, d, err
	}
	d, err = c.open(ctx, &server, current.Revision, draft(server, deployment.ByDeploy))
	if err != nil {
		return server, d, err
	}
	if current.Revision == 0 || request.RestoreData {
		err = c.keepName(ctx, server)
	}
	return server, d, err
}

// target returns the record that a deploy changes, under a claimed name. A new one is at revision 0.
func (c *Control) target(ctx context.Context, caller Caller, team store.Team, request client.DeployRequest) (store.Entry[deployment.Server], error) {
	key := store.ServerKey(team.ID, request.Name)
	current, err := find(ctx, c.store, c.store.Servers, key)
	if ignore(err, store.ErrNotFound) != nil {
		return current, err
	}
	exists := err == nil
	switch {
	case len(caller.Token.Servers) > 0 && (!exists || !access.May(caller.Token, access.Deploy, team.ID, current.Key)):
		return current, client.Errorf(client.Forbidden, "this token is for other servers than %s; check --name, or use another token", request.Name)
	case request.RestoreData && !access.May(caller.Token, access.Administer, team.ID, ""):
		return current, caller.may(access.Administer, team.ID, "")
	case current.Value.Removed != nil: // its removal is under way, or was cut short
		if err := c.free(ctx, current.Value); err != nil {
			return current, err
		}
		return current, store.ErrConflict
	case exists && request.RestoreData:
		return current, client.Errorf(client.Exists,
			"%s exists, with data of its own; leave out --restore-data, or restore under its name after slipway rm %[1]s --purge", request.Name)
	case exists:
		return current, nil
	case request.RestoreData:
		return c.restorable(ctx, team, request.Name, current.Key)
	}
	id, err := c.store.Claim(ctx, key, deployment.NewID())
	return store.Entry[deployment.Server]{Key: id, Value: deployment.Server{ID: id, Team: team.ID, Name: request.Name}}, err
}

// applyDeploy lays all of a request over a server, and seals its variables.
func (c *Control) applyDeploy(ctx context.Context, caller Caller, server *deployment.Server, request client.DeployRequest) error {
	if err := applySource(server, request); err != nil {
		return err
	}
	if err := applyEgress(caller, server, request); err != nil {
		return err
	}
	if err := c.set(ctx, server, client.SettingsRequest{Env: request.Env, Args: request.Args, Shared: request.Shared}); err != nil {
		return err
	}
	if request.Settings == nil {
		return nil
	}
	// The other settings are not for a token that may only deploy.
	if err := caller.may(access.Administer, server.Team, server.ID); err != nil {
		return err
	}
	return c.set(ctx, server, *request.Settings)
}

// applySource lays a request's source and mode of auto-deploy over a server.
func applySource(server *deployment.Server, request client.DeployRequest) error {
	old := server.Source
	switch {
	case server.Source.Same(request.Source) && request.Exact:
		server.Source = request.Source
	case server.Source.Same(request.Source):
		server.Source = keepUnsaid(server.Source, request.Source)
	case server.Count > 0 && (old.Kind == deployment.Remote) != (request.Source.Kind == deployment.Remote):
		return client.Errorf(client.SourceDiffers,
			"%s comes from %s, and %s cannot replace it, since a remote server's variables are sent as headers; choose another --name, or first run slipway rm %[1]s",
			server.Name, server.Source, request.Source)
	case server.Count == 0 || request.Replace:
		server.Source = request.Source
	default:
		return client.Errorf(client.SourceDiffers,
			"%s comes from %s, and %s would inherit its secrets and data; add --replace if you mean that, or choose another --name",
			server.Name, server.Source, request.Source)
	}
	if server.Source != old {
		server.Unmet = server.Count + 1
	}
	if request.Replace {
		server.Origin = deployment.Origin{} // whichever repository has the name now is meant
		server.Source.Command, server.Source.With = request.Source.Command, request.Source.With
	} else if server.Source.Ref != old.Ref || server.Source.Tree != old.Tree {
		server.Origin.Ref = "" // so that no push to the old ref is deployed from now on
	}
	server.Resolved.Snapshot = deployment.Blob{} // the last upload is replaced
	server.Removed = nil                         // for a restore
	server.Paused = false
	server.AutoDeploy = cmp.Or(request.AutoDeploy, server.AutoDeploy)
	return nil
}

// keepUnsaid keeps the parts that a new spelling of the same source leaves out. A package's version
// is not among them: its bare name means the newest.
func keepUnsaid(old, given deployment.Source) deployment.Source {
	given.Command, given.With = cmp.Or(given.Command, old.Command), cmp.Or(given.With, old.With)
	if given.Tree == "" { // a browser's URL gives both
		given.Ref, given.Dir = cmp.Or(given.Ref, old.Ref), cmp.Or(given.Dir, old.Dir)
		if given.Ref == "" {
			given.Tree = old.Tree // not split yet, since it was never fetched
		}
	}
	return given
}

// Redeploy fetches and builds a server's source afresh, and ends a pause of auto-deploy.
func (c *Control) Redeploy(ctx context.Context, caller Caller, name string) (client.Server, error) {
	edit := func(_ context.Context, server *deployment.Server, _ deployment.Deployment) (*deployment.Deployment, error) {
		server.Paused = false
		d := draft(*server, deployment.ByRedeploy)
		d.Origin = server.Origin // the same repository, whoever has its name now
		if server.Resolved.Snapshot.Name != "" {
			d.Snapshot, d.Commit = server.Resolved.Snapshot, server.Resolved.Commit
		}
		return &d, nil
	}
	revised, err := c.revise(ctx, caller, access.Deploy, name, edit)
	return revised.Server, err
}
