package spawner

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

type listKey struct {
	method string
	modern bool
}

// list answers a request for tools or prompts from a process that is awake, or with what it listed
// with its member's secrets. It returns nothing when the catalog is to answer.
// A frozen process is thawed only for a change that nobody has fetched yet.
func (i *instance) list(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) string {
	key := listKey{m.Method, client.Modern}
	i.mu.Lock()
	p := i.current
	if p == nil || p.frozen.Load() && !p.announced.Load() {
		live, own := i.want.Live, i.ownVariables()
		i.mu.Unlock()
		return i.listAsleep(live, own, client, m)
	}
	if known, ok := p.lists.Load(key); ok && p.frozen.Load() {
		i.mu.Unlock()
		return known.(mcp.Message).WithID(m.ID)
	}
	i.use(p)
	i.mu.Unlock()
	defer i.release(p, false)

	response, err := p.peer.Call(ctx, client, m, emit)
	if err != nil {
		return ""
	}
	if listed := mcp.Trusted(response); p.announced.Load() && listed.Result != "" {
		p.lists.Store(key, listed)
	}
	return response
}
