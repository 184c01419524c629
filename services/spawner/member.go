package spawner

import (
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// memberChanged has a removed member's instances look at their servers again. Control keeps the
// record while any instance is left, so a spawner that was down hears of it when it starts.
func (s *Spawner) memberChanged(member store.Entry[store.Member]) {
	if member.Value.Removed.IsZero() {
		return
	}
	for _, i := range s.all() {
		if server := s.servers.Peek(i.server); i.member == member.Key && server != nil {
			i.follow(server)
		}
	}
}

// wanted is a server as it concerns the instance: for a removed member, it is as good as purged.
func (i *instance) wanted(server *deployment.Server) *deployment.Server {
	member := i.members.Peek(i.member)
	if member == nil || member.Value.Removed.IsZero() {
		return server
	}
	purged := *server
	purged.Removed = &deployment.Removal{At: member.Value.Removed, Purge: true}
	return &purged
}
