package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// grace is how long a record may wait for the write that refers to it.
const grace = 2 * writeTimeout

// collect deletes the deployments, blobs, secrets and tokens that no server has a use for: those of
// one server, or if only is empty, of all. It is safe beside any other operation, on any replica.
func (c *Control) collect(ctx context.Context, only string, now time.Time) error {
	// Listed before the mirrors catch up, so that each blob's deployment is known if it exists.
	blobs, err := c.store.Blobs.List(ctx, only)
	if err != nil {
		return err
	}
	secrets, err := c.store.Secrets.List(ctx, cmp.Or(only, "*")+".*")
	if err := cmp.Or(err, c.sync(ctx)); err != nil {
		return err
	}
	var errs []error
	for _, e := range c.tokens.All() {
		if id := e.Value.Server; id != "" && strings.HasPrefix(id, only) {
			if server := c.known(id); (server.ID == "" || server.Removed != nil) && settled(server, e.Value.Created, now) {
				errs = append(errs, c.store.Tokens.Delete(ctx, e.Key))
			}
		}
	}
	for _, e := range secrets {
		owner, id, _ := strings.Cut(e.Key, ".")
		if server := c.known(owner); !usesSecret(server, id) && settled(server, deployment.Born(id), now) {
			errs = append(errs, c.store.Secrets.Delete(ctx, e.Key))
		}
	}
	for _, e := range c.deployments.All() {
		if strings.HasPrefix(e.Key, only) && abandoned(c.known(e.Value.Server), e.Value, now) {
			errs = append(errs, c.store.Deployments.Delete(ctx, e.Key))
		}
	}
	if err := c.sync(ctx); err != nil {
		return err
	}
	for _, name := range blobs {
		if parts := strings.Split(name, "/"); len(parts) == 3 && c.deployments.Peek(deploymentKey(parts[0], parts[1])) == nil {
			errs = append(errs, c.store.Blobs.Delete(ctx, name))
		}
	}
	return errors.Join(errs...)
}

// known returns the mirror's copy of a server, or the zero one.
func (c *Control) known(id string) deployment.Server {
	if e := c.servers.Peek(id); e != nil {
		return e.Value
	}
	return deployment.Server{}
}

// settled reports whether no operation under way can still give a server's record a use.
func settled(server deployment.Server, born, now time.Time) bool {
	return now.Sub(born) > grace || server.Removed != nil && !born.After(server.Removed.At)
}

func usesSecret(server deployment.Server, id string) bool {
	in := func(s deployment.Settings) bool { return slices.Contains(slices.Collect(maps.Values(s.Env)), id) }
	return in(server.Settings) || server.Live != nil && in(server.Live.Settings)
}

// abandoned reports whether a deployment's server was removed, or never took it.
func abandoned(server deployment.Server, d deployment.Deployment, now time.Time) bool {
	if d.Number > server.Count {
		return now.Sub(deployment.Born(d.ID)) > grace
	}
	return server.Removed != nil
}
