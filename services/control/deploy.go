package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// writeTimeout bounds an operation of several writes, which goes on if its caller leaves.
const writeTimeout = time.Minute

// Deploy installs a server or updates one, and returns as soon as its deployment is queued.
func (c *Control) Deploy(ctx context.Context, caller Caller, request client.DeployRequest) (client.Server, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	team, err := c.manage(ctx, caller)
	if err != nil {
		return client.Server{}, err
	}
	request.Name = cmp.Or(request.Name, request.Source.DefaultName())
	if err := c.checkDeploy(ctx, team, request); err != nil {
		return client.Server{}, err
	}
	for {
		server, d, err := c.tryDeploy(ctx, team, request)
		if err == nil {
			return c.showServer(team, server, d, c.instancesByServer()[server.ID]), nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return client.Server{}, err
		}
	}
}

func (c *Control) checkDeploy(ctx context.Context, team store.Team, request client.DeployRequest) error {
	if err := invalid(request.Source.Validate(), deployment.ValidateEnv(request.Env), deployment.ValidateArgs(request.Args)); err != nil {
		return err
	}
	if request.Name == "" {
		return client.Errorf(client.Invalid, "no name can be made from %s; give one with --name", request.Source)
	}
	if err := invalid(deployment.ValidateName(request.Name)); err != nil || request.Source.Kind != deployment.Upload {
		return err
	}
	return c.checkUpload(ctx, team, request.Source.Upload)
}

// tryDeploy gives ErrConflict if another write to the server came first.
func (c *Control) tryDeploy(ctx context.Context, team store.Team, request client.DeployRequest) (server deployment.Server, d deployment.Deployment, err error) {
	current, err := c.target(ctx, team, request)
	if err != nil {
		return server, d, err
	}
	if server, err = apply(current.Value, request); err != nil {
		return server, d, err
	}
	for name, value := range request.Env {
		if server.Settings.Env[name], err = access.Seal(ctx, c.store, server.ID, value); err != nil {
			return server, d, err
		}
	}
	if d, err = c.open(ctx, &server, current.Revision, deployment.ByDeploy); err == nil && (request.RestoreData || current.Revision == 0) {
		err = c.keepName(ctx, server)
	}
	return server, d, err
}

// target returns the record that a deploy changes, under a claimed name. A new one is at revision 0.
func (c *Control) target(ctx context.Context, team store.Team, request client.DeployRequest) (store.Entry[deployment.Server], error) {
	key := serverKey(team.ID, request.Name)
	current, err := find(ctx, c.store, c.store.Servers, key)
	switch {
	case ignore(err, store.ErrNotFound) != nil:
		return current, err
	case current.Value.Removed != nil: // its removal is under way, or was cut short
		return current, cmp.Or(c.free(ctx, current.Value), store.ErrConflict)
	case err == nil && request.RestoreData:
		return current, client.Errorf(client.Exists, "%s exists, with data of its own; leave out --restore-data, or restore under its name after slipway rm %[1]s --purge", request.Name)
	case err == nil:
		return current, nil
	case request.RestoreData:
		return c.restorable(ctx, team, request.Name, current.Key)
	}
	id, err := c.claim(ctx, key, deployment.NewID())
	return store.Entry[deployment.Server]{Key: id, Value: deployment.Server{ID: id, Team: team.ID, Name: request.Name}}, err
}

// apply lays a request over a server. The variables that it sets are left to be sealed.
func apply(server deployment.Server, request client.DeployRequest) (deployment.Server, error) {
	switch {
	case server.Source.Same(request.Source):
		server.Source = keepUnsaid(server.Source, request.Source)
	case server.Count == 0 || request.Replace:
		server.Source, server.Origin = request.Source, deployment.Origin{}
	default:
		return server, client.Errorf(client.SourceDiffers,
			"%s comes from %s, and %s would inherit its secrets and data; add --replace if you mean that, or choose another --name",
			server.Name, server.Source, request.Source)
	}
	env := map[string]string{}
	maps.Copy(env, server.Settings.Env)
	for name := range request.Env {
		env[name] = ""
	}
	server.Settings.Env, server.Removed = env, nil
	if request.Args != nil {
		server.Settings.Args = request.Args
	}
	if request.Shared != nil {
		server.Settings.Shared = *request.Shared
	}
	return server, invalid(deployment.ValidateEnv(env))
}

// keepUnsaid keeps the ref and the folder where a new spelling of the same source gives none.
func keepUnsaid(old, given deployment.Source) deployment.Source {
	if given.Tree == "" { // a browser's URL gives both
		given.Ref, given.Dir = cmp.Or(given.Ref, old.Ref), cmp.Or(given.Dir, old.Dir)
		if given.Ref == "" {
			given.Tree = old.Tree // not split yet, since it never went live
		}
	}
	return given
}

// open writes a deployment of the server as given, and makes it the newest if the server is still at a
// revision. That one write decides: until then the deployment is nobody's, and after it reconcile
// would do the rest.
func (c *Control) open(ctx context.Context, server *deployment.Server, revision uint64, trigger deployment.Trigger) (deployment.Deployment, error) {
	d := deployment.Deployment{
		ID: deployment.NewID(), Server: server.ID, Team: server.Team, Name: server.Name, Number: server.Count + 1,
		Trigger: trigger, Source: server.Source, Settings: server.Settings, Base: server.Live, Job: deployment.Fetch,
	}
	d.Enter(deployment.Queued, time.Now())
	if err := c.store.Deployments.Put(ctx, d.Key(), d); err != nil {
		return d, err
	}
	previous := server.Newest
	server.Newest, server.Count = d.ID, d.Number
	if _, err := c.store.Servers.Swap(ctx, server.ID, *server, revision); errors.Is(err, store.ErrConflict) {
		return d, cmp.Or(c.store.Deployments.Delete(ctx, d.Key()), err)
	} else if err != nil {
		return d, err
	}
	err := c.cfg.Bus.Nudge(ctx, d)
	if previous != "" && outrun(*server, previous) {
		err = errors.Join(err, c.supersede(ctx, deploymentKey(server.ID, previous)))
	}
	if err != nil {
		c.cfg.Log.Warn("a new deployment waits for the next reconciliation", "server", server.Name, "error", err)
	}
	return d, nil
}

func deploymentKey(server, id string) string {
	return deployment.Deployment{Server: server, ID: id}.Key()
}
