package spawner

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// rotateKeys replaces the key to the secrets each time that control asks, until ctx ends.
func (s *Spawner) rotateKeys(ctx context.Context, requests *nats.Subscription) error {
	defer func() { _ = requests.Unsubscribe() }() // it fails only if the connection has closed
	for {
		request, err := requests.NextMsgWithContext(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		var reply bus.Rotation
		if reply.Secrets, err = s.rotateKey(ctx); err != nil {
			reply.Error = err.Error()
			s.Log.Warn("the key to the secrets was not rotated", "error", err)
		}
		_ = request.Respond([]byte(mcp.JSON(reply))) // the work is done, whoever still waits
	}
}

// rotateKey needs this spawner to be alone, since a key never travels over NATS.
func (s *Spawner) rotateKey(ctx context.Context) (int, error) {
	nodes, err := s.Store.Nodes.List(ctx, ">")
	if err != nil {
		return 0, err
	}
	for _, node := range nodes {
		if node.Key != s.node {
			return 0, fmt.Errorf("the spawner %s is running too, and would be left with the old key; "+
				"stop all but one, rotate, copy its %s over the others' (unless they share that file), and start them again", node.Key, s.KeyFile)
		}
	}
	return s.key.Rotate(ctx)
}
