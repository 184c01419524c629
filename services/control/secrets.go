package control

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const rotateTimeout = 10 * time.Minute

// Secrets returns a server's variables as the caller's instance has them.
func (c *Control) Secrets(ctx context.Context, caller Caller, name string) ([]client.Secret, error) {
	team, server, err := c.server(ctx, caller, access.Own, name)
	if err != nil {
		return nil, err
	}
	if _, err := c.catchUp(ctx, &server); err != nil {
		return nil, err
	}
	teamWide, _, err := c.variables(ctx, team.ID)
	if err != nil {
		return nil, err
	}
	own, _, err := c.variables(ctx, ownKey(server.ID, caller.Token.Member))
	return showSecrets(server, teamWide, own), err
}

func showSecrets(server deployment.Server, team, own deployment.Variables) []client.Secret {
	settings, secrets := server.Settings, []client.Secret{}
	var pending []string
	if server.Live != nil {
		pending = settings.Differences(server.Live.Settings)
	}
	names := distinct(settings.MemberKeys, slices.Collect(maps.Keys(settings.Variables())), slices.Collect(maps.Keys(own.Env)))
	for _, name := range names {
		secret := client.Secret{Name: name, MemberKey: slices.Contains(settings.MemberKeys, name)}
		secret.Unused = own.Env[name] != "" && !secret.MemberKey
		var id string
		switch {
		case own.Env[name] != "" && secret.MemberKey:
			secret.Layer, id = client.MemberLayer, own.Env[name]
		case settings.Env[name] != "":
			secret.Layer, id = client.ServerLayer, settings.Env[name]
		case settings.Team[name] != "":
			secret.Layer, id = client.TeamLayer, settings.Team[name]
			secret.Outdated = id != team.Env[name]
		}
		secret.File = deployment.IsFile(id)
		secret.Pending = slices.Contains(pending, name) && secret.Layer != client.MemberLayer
		secrets = append(secrets, secret)
	}
	return secrets
}

// SetOwnSecrets changes the caller's secrets for a server, and returns once their next call would have them.
func (c *Control) SetOwnSecrets(ctx context.Context, caller Caller, name string, request client.SecretsRequest) ([]client.Secret, error) {
	writing, cancel := detach(ctx)
	defer cancel()
	_, server, err := c.server(writing, caller, access.Own, name)
	if err != nil {
		return nil, err
	}
	if _, err := c.catchUp(writing, &server); err != nil {
		return nil, err
	}
	if request, err = suit(server.Source, request); err != nil {
		return nil, err
	}
	for _, key := range given(request) {
		switch {
		case server.Settings.Shared:
			return nil, client.Errorf(client.Invalid,
				"%s is shared, so nobody has secrets of their own for it; an admin can run slipway config set %[1]s shared false", name)
		case !slices.Contains(server.Settings.MemberKeys, key):
			return nil, client.Errorf(client.Invalid,
				"%s is not a member key of %s; see slipway secret ls %[2]s, or ask an admin to add it with slipway config set %[2]s member-keys", key, name)
		}
	}
	member := caller.Token.Member
	revision, err := c.changeVariables(writing, ownKey(server.ID, member), member, name, request)
	if err != nil {
		return nil, err
	}
	err = c.awaitInstances(ctx, server, func(_ deployment.Server, i deployment.Instance) bool {
		return i.Member != member || i.Variables >= revision
	})
	if err != nil {
		return nil, err
	}
	return c.Secrets(ctx, caller, name)
}

// RotateKey has a spawner seal every team's secrets to a new key.
func (c *Control) RotateKey(ctx context.Context, caller Caller) (client.Rotated, error) {
	if _, err := c.team(ctx, caller, access.Operate); err != nil {
		return client.Rotated{}, err
	}
	release, err := c.holdBackups(ctx)
	if err != nil {
		return client.Rotated{}, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, rotateTimeout)
	defer cancel()
	var rotation bus.Rotation
	reply, err := c.cfg.Bus.Conn.RequestWithContext(ctx, bus.RotateSubject, nil)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		rotation.Error = "no spawner is running, and only they have the key; start one and try again"
	case err != nil:
		return client.Rotated{}, client.Errorf(client.Timeout, "the spawner has not answered (%v); it goes on, or finishes when it next starts", err)
	default:
		if err := json.Unmarshal(reply.Data, &rotation); err != nil {
			return client.Rotated{}, err
		}
	}
	if rotation.Error != "" {
		return client.Rotated{}, client.Errorf(client.Invalid, "%s", rotation.Error)
	}
	return client.Rotated{Secrets: rotation.Secrets}, nil
}

// ownKey is where a member's variables for a server are stored: under the key of their instance.
func ownKey(server, member string) string {
	return deployment.Instance{Server: server, Member: member}.Key()
}

// freeOwnSecrets deletes a removed member's secrets.
func (c *Control) freeOwnSecrets(ctx context.Context, member string) error {
	variables, err := c.store.Variables.List(ctx, ownKey("*", member))
	for _, e := range variables {
		err = errors.Join(err, c.store.Variables.Delete(ctx, e.Key))
	}
	secrets, failed := c.store.Secrets.List(ctx, member+".*")
	for _, e := range secrets {
		err = errors.Join(err, c.store.Secrets.Delete(ctx, e.Key))
	}
	return errors.Join(err, failed)
}

// variables returns a team's or a member's, which may be none, and their revision.
func (c *Control) variables(ctx context.Context, key string) (deployment.Variables, uint64, error) {
	variables, revision, err := c.store.Variables.Get(ctx, key)
	return variables, revision, ignore(err, store.ErrNotFound)
}

// changeVariables lays a request over a team's or a member's variables, and returns their new revision.
func (c *Control) changeVariables(ctx context.Context, key, owner, listedBy string, request client.SecretsRequest) (uint64, error) {
	for {
		variables, revision, err := c.variables(ctx, key)
		if err != nil {
			return 0, err
		}
		env, err := overlay(variables.Env, request, listedBy)
		if err == nil {
			err = c.seal(ctx, owner, env, request)
		}
		if err == nil {
			revision, err = c.store.Variables.Swap(ctx, key, deployment.Variables{Env: env, Changed: time.Now()}, revision)
		}
		if !errors.Is(err, store.ErrConflict) {
			return revision, err
		}
	}
}
