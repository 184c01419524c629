package control

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// TeamSecrets returns the team's secrets, each with the servers that name it.
func (c *Control) TeamSecrets(ctx context.Context, caller Caller) ([]client.Secret, error) {
	team, err := c.team(ctx, caller, access.Administer)
	if err == nil {
		err = c.servers.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	variables, _, err := c.variables(ctx, team.ID)
	secrets := []client.Secret{}
	for _, name := range slices.Sorted(maps.Keys(variables.Env)) {
		secrets = append(secrets, client.Secret{
			Name: name, Layer: client.TeamLayer, File: deployment.IsFile(variables.Env[name]), Servers: c.naming(team.ID, name),
		})
	}
	return secrets, err
}

// SetTeamSecrets changes the team's secrets, and sends each server that would see that to the gate.
func (c *Control) SetTeamSecrets(ctx context.Context, caller Caller, request client.SecretsRequest) (client.Offered, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	offered := client.Offered{Servers: []client.Server{}}
	team, err := c.team(ctx, caller, access.Administer)
	if err == nil {
		err = c.servers.Sync(ctx)
	}
	if err != nil {
		return offered, err
	}
	for _, name := range request.Unset {
		if servers := c.naming(team.ID, name); len(servers) > 0 {
			return offered, client.Errorf(client.Exists,
				"%s is named by %s; first take it out of their team-keys, with slipway config", name, strings.Join(servers, ", "))
		}
	}
	// This one write decides: reconcile would do the rest.
	if _, err := c.changeVariables(ctx, team.ID, team.ID, "--team-wide", request); err != nil {
		return offered, err
	}
	err = c.offerTeamSecrets(ctx, team.ID, func(server deployment.Server, d deployment.Deployment) {
		offered.Servers = append(offered.Servers, c.showServer(caller, team, server, d, nil))
	})
	slices.SortFunc(offered.Servers, func(a, b client.Server) int { return strings.Compare(a.Name, b.Name) })
	return offered, err
}

// naming returns the names of the servers that ask for a team's secret, or run with it.
func (c *Control) naming(team, name string) (servers []string) {
	for _, e := range c.servers.All() {
		s := e.Value
		if s.Team == team && (s.Settings.Team[name] != "" || s.Live != nil && s.Live.Settings.Team[name] != "" && s.Live.Settings.Env[name] == "") {
			servers = append(servers, s.Name)
		}
	}
	slices.Sort(servers)
	return servers
}

// reconcileTeamSecrets finishes a change whose replica was killed.
func (c *Control) reconcileTeamSecrets(ctx context.Context) error {
	return c.offerTeamSecrets(ctx, "", func(deployment.Server, deployment.Deployment) {})
}

// offerTeamSecrets gives the servers of a team, or of all, the values that they have not been offered yet.
func (c *Control) offerTeamSecrets(ctx context.Context, team string, opened func(deployment.Server, deployment.Deployment)) (err error) {
	for _, e := range c.servers.All() {
		if len(e.Value.Settings.Team) == 0 || team != "" && e.Value.Team != team {
			continue
		}
		failed := store.ErrConflict
		for errors.Is(failed, store.ErrConflict) {
			failed = c.offer(ctx, e.Key, opened)
		}
		err = errors.Join(err, ignore(failed, store.ErrNotFound))
	}
	return err
}

func (c *Control) offer(ctx context.Context, id string, opened func(deployment.Server, deployment.Deployment)) error {
	server, revision, err := c.store.Servers.Get(ctx, id)
	if err != nil || server.Removed != nil {
		return err
	}
	team, _, err := c.variables(ctx, server.Team)
	if err != nil {
		return err
	}
	news := maps.Clone(team.Env)
	maps.DeleteFunc(news, func(name, id string) bool { return server.Settings.Team[name] == "" || server.Offered[name] == id })
	if len(news) == 0 {
		return nil
	}
	newest, err := c.catchUp(ctx, &server)
	if err != nil {
		return err
	}
	before := server.Settings
	server.Settings.Team = maps.Clone(before.Team)
	for name, id := range news {
		if before.Team[name] != "" { // naming it may just have been undone
			server.Settings.Team[name] = id
		}
	}
	server.Offered = merged(server.Offered, news)
	// A later release that does not start must not keep the live one on a value that is being revoked.
	if d := trial(server, before, newest, true); d != nil && len(server.Settings.Differences(before)) > 0 {
		if newest, err = c.open(ctx, &server, revision, *d); err == nil {
			opened(server, newest)
		}
		return err
	}
	_, err = c.store.Servers.Swap(ctx, id, server, revision)
	return err
}

// nameTeamSecrets gives a server today's values of these secrets of its team, and no others.
func (c *Control) nameTeamSecrets(ctx context.Context, server *deployment.Server, names []string) error {
	team, _, err := c.variables(ctx, server.Team)
	if err != nil {
		return err
	}
	ids := map[string]string{}
	for _, name := range namedKeys(server.Source, names) {
		ids[name] = team.Env[name]
		if ids[name] == "" {
			return client.Errorf(client.NotFound, "the team has no secret %s; set it with slipway secret set --team-wide %[1]s", name)
		}
	}
	server.Settings.Team, server.Offered = ids, merged(server.Offered, ids)
	return nil
}

func merged(under, over map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}
