package control

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// suit returns a request under the names that a source's variables are stored by, if it suits that source.
func suit(source deployment.Source, request client.SecretsRequest) (client.SecretsRequest, error) {
	if source.Kind == deployment.Remote && len(request.Files) > 0 {
		return request, client.Errorf(client.Invalid, "a remote server's variables are headers, and cannot be files; leave out --file")
	}
	request.Env, request.Unset = named(source, request.Env), namedKeys(source, request.Unset)
	return request, invalid(request.Validate(), source.ValidateVariables(request.Env), source.ValidateVariables(deployment.Blank(given(request))))
}

// named returns variables under the names that they are stored by.
func named(source deployment.Source, env map[string]string) map[string]string {
	stored := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		stored[source.Variable(name)] = env[name]
	}
	return stored
}

func namedKeys(source deployment.Source, names []string) []string {
	return slices.Sorted(maps.Keys(named(source, deployment.Blank(names))))
}

// given names the variables that a request sets.
func given(request client.SecretsRequest) []string {
	return append(slices.Sorted(maps.Keys(request.Env)), slices.Sorted(maps.Keys(request.Files))...)
}

// overlay returns the ids that a layer has after a request, with none yet for what it sets.
// listedBy is what slipway secret ls takes to show the layer.
func overlay(before map[string]string, request client.SecretsRequest, listedBy string) (map[string]string, error) {
	env := map[string]string{}
	maps.Copy(env, before)
	for _, name := range request.Unset {
		if _, has := before[name]; !has {
			return nil, client.Errorf(client.NotFound, "that layer has no variable %.24q; see slipway secret ls %s", name, listedBy)
		}
		delete(env, name)
	}
	maps.Copy(env, deployment.Blank(given(request)))
	files := len(request.Files)
	for _, id := range env {
		if deployment.IsFile(id) {
			files++
		}
	}
	if files > deployment.MaxFiles {
		return nil, client.Errorf(client.Invalid, "a layer may have %d files, and this makes %d; give fewer", deployment.MaxFiles, files)
	}
	return env, invalid(request.Validate(), deployment.ValidateEnv(env))
}

// seal stores a request's values, and puts their ids in env.
func (c *Control) seal(ctx context.Context, owner string, env map[string]string, request client.SecretsRequest) (err error) {
	for name, value := range request.Env {
		if env[name], err = access.Seal(ctx, c.store, owner, value); err != nil {
			return err
		}
	}
	for name, content := range request.Files {
		if env[name], err = access.SealFile(ctx, c.store, owner, content); err != nil {
			return err
		}
	}
	return nil
}
