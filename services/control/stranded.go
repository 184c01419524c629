package control

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// awaitNode is how long after a removal a node that is gone is still expected back, to delete the data.
const awaitNode = 30 * 24 * time.Hour

// standingOf returns what corrects the states of instances whose nodes are gone. It asks about each node once.
func (c *Control) standingOf(ctx context.Context) func([]deployment.Instance) []deployment.Instance {
	gone := map[string]bool{}
	return func(instances []deployment.Instance) []deployment.Instance {
		for n, i := range instances {
			if _, asked := gone[i.Node]; !asked {
				gone[i.Node] = c.store.Gone(ctx, i.Node)
			}
			switch {
			case !gone[i.Node]:
			case i.Bound():
				instances[n].State = deployment.Stranded
			case c.known(i.Server).Stopped:
				instances[n].State, instances[n].Node = deployment.Stopped, ""
			default:
				instances[n].State, instances[n].Node = deployment.Dormant, ""
			}
		}
		return instances
	}
}

// discardData frees instances from the data that they have on nodes that are gone.
func (c *Control) discardData(ctx context.Context, caller Caller, name string, request client.RestartRequest) (client.Server, error) {
	ctx, cancel := detach(ctx)
	defer cancel()
	team, server, err := c.server(ctx, caller, access.Administer, name)
	if err != nil {
		return client.Server{}, err
	}
	if !request.DiscardData {
		return client.Server{}, client.Errorf(client.Invalid, "give discard-data=true, or neither it nor member")
	}
	whose := "*"
	if who := request.Member; who == deployment.Everyone {
		whose = who
	} else if who != "" {
		member, err := c.findMember(ctx, team, who)
		if err != nil {
			return client.Server{}, err
		}
		whose = member.ID
	}
	instances, err := c.store.Instances.List(ctx, server.ID+"."+whose)
	if err != nil {
		return client.Server{}, err
	}
	kept := client.Errorf(client.Invalid, "nothing was discarded, as no such instance of %s has data on a node that is gone; see slipway status %[1]s", name)
	discarded := false
	for _, e := range instances {
		_, err := c.store.Instances.Update(ctx, e.Key, func(i *deployment.Instance) error {
			if !i.Bound() || !c.store.Gone(ctx, i.Node) {
				return kept
			}
			*i = i.Released()
			return nil
		})
		if err == nil {
			discarded = true
		} else if ignore(err, kept, store.ErrNotFound) != nil {
			return client.Server{}, err
		}
	}
	if !discarded {
		return client.Server{}, kept
	}
	return c.Status(ctx, caller, name)
}

// abandonInstances deletes the records of purged instances that no spawner will delete.
func (c *Control) abandonInstances(ctx context.Context, now time.Time) (err error) {
	for _, e := range c.instances.All() {
		var purged time.Time
		if removed := c.known(e.Value.Server).Removed; removed != nil && removed.Purge {
			purged = removed.At
		} else if member := c.members.Peek(e.Value.Member); member != nil {
			purged = member.Value.Removed
		}
		if !purged.IsZero() && (e.Value.Node == "" || now.Sub(purged) > awaitNode && c.store.Gone(ctx, e.Value.Node)) {
			err = errors.Join(err, ignore(c.store.Instances.DeleteAt(ctx, e.Key, e.Revision), store.ErrConflict))
		}
	}
	return err
}
