package peer

import (
	"maps"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

func (p *Peer) notified(m mcp.Message) {
	switch m.Method {
	case "notifications/progress":
		p.offer(m.Param("progressToken").Raw, func(c *call) string {
			if c.progress == "" {
				return ""
			}
			return mcp.Set(m.Raw, "params.progressToken", c.progress)
		})
	case mcp.Acknowledged:
		p.offer(m.Param(mcp.MetaSubscription).Raw, func(*call) string { return m.Raw })
	case mcp.Cancelled:
		p.withdrawn(m)
	case mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged, mcp.ResourceUpdated:
		p.cfg.Heard(mcp.Trusted(mcp.Delete(m.Raw, "params."+mcp.MetaSubscription)))
	case "notifications/message":
		level := m.Param("level").Str
		if !p.tell(m, func(c mcp.Client) bool { return c.Wants(level) }) {
			p.cfg.Log("%s: %s", level, m.Param("data").String())
		}
	default:
		if !p.tell(m, func(mcp.Client) bool { return true }) && !p.cfg.Shared {
			p.cfg.Heard(m)
		}
	}
}

// offer passes a call the notification that compose makes for it.
func (p *Peer) offer(id string, compose func(*call) string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.calls[id]; c != nil {
		if raw := compose(c); raw != "" {
			c.offer(mcp.Trusted(raw))
		}
	}
}

// tell passes on a notification that names no call, if there is no doubt whose it is.
func (p *Peer) tell(m mcp.Message, wanted func(mcp.Client) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.owner(func(c *call) bool { return wanted(c.client) })
	return c != nil && c.offer(m)
}

// owner returns the newest call that suits, provided that all calls in flight are of one connection.
func (p *Peer) owner(suits func(*call) bool) (newest *call) {
	calls := slices.DeleteFunc(slices.Collect(maps.Values(p.calls)), func(c *call) bool { return c.client.Connection == "" })
	// A parked call is waiting for its answer, which may never come. Among one member's it yields to the others.
	if !p.cfg.Shared && slices.ContainsFunc(calls, func(c *call) bool { return !c.parked }) {
		calls = slices.DeleteFunc(calls, func(c *call) bool { return c.parked })
	}
	for _, c := range calls {
		if c.client.Connection != calls[0].client.Connection {
			return nil
		}
		if suits(c) && (newest == nil || c.number > newest.number) {
			newest = c
		}
	}
	return newest
}
