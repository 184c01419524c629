package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// AddRegistry gives the team's builds a registry, in place of any of that name.
func (c *Control) AddRegistry(ctx context.Context, caller Caller, request client.RegistryRequest) (client.Registry, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, err := c.team(ctx, caller, access.Administer)
	if err == nil {
		err = invalid(request.Validate())
	}
	if err != nil {
		return client.Registry{}, err
	}
	added := store.Registry{
		Name: request.Name, URL: strings.TrimRight(request.URL, "/") + "/", Username: request.Username,
		Added: time.Now(), ByOperator: access.May(caller.Token, access.Operate, "", ""),
	}
	if request.Secret != "" {
		if added.Sealed, err = access.SealCredential(ctx, c.store, team.ID, added, request.Secret); err != nil {
			return client.Registry{}, err
		}
	}
	if _, err := c.store.Registries.Swap(ctx, team.ID, nil, 0); ignore(err, store.ErrConflict) != nil {
		return client.Registry{}, err
	}
	_, err = c.store.Registries.Update(ctx, team.ID, func(all *[]store.Registry) error {
		*all = append(withoutRegistry(*all, added.Name), added)
		if len(*all) > client.MaxRegistries {
			return client.Errorf(client.Invalid, "a team may have %d registries; remove one with slipway registry rm", client.MaxRegistries)
		}
		slices.SortFunc(*all, func(a, b store.Registry) int { return strings.Compare(a.Name, b.Name) })
		return nil
	})
	return showRegistry(added), err
}

// Registries returns the team's registries by name.
func (c *Control) Registries(ctx context.Context, caller Caller) ([]client.Registry, error) {
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return nil, err
	}
	all, _, err := c.store.Registries.Get(ctx, team.ID)
	shown := []client.Registry{}
	for _, r := range all {
		shown = append(shown, showRegistry(r))
	}
	return shown, ignore(err, store.ErrNotFound)
}

// RemoveRegistry removes a registry and its credential. What was built with it stays.
func (c *Control) RemoveRegistry(ctx context.Context, caller Caller, name string) error {
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return err
	}
	_, err = c.store.Registries.Update(ctx, team.ID, func(all *[]store.Registry) error {
		before := len(*all)
		*all = withoutRegistry(*all, name)
		if len(*all) == before {
			return store.ErrNotFound
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return client.Errorf(client.NotFound, "there is no registry %.70q; see slipway registry ls", name)
	}
	return err
}

func (c *Control) serveRemoveRegistry(ctx context.Context, x *exchange, request client.RemoveRegistryRequest) (nothing, error) {
	return nothing{}, c.RemoveRegistry(ctx, x.caller, request.Name)
}

func withoutRegistry(all []store.Registry, name string) []store.Registry {
	return slices.DeleteFunc(all, func(r store.Registry) bool { return r.Name == name })
}

func showRegistry(r store.Registry) client.Registry {
	return client.Registry{Name: r.Name, URL: r.URL, Username: r.Username, Authenticated: r.Sealed != nil, Added: r.Added}
}
