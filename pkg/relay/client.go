// Package relay carries calls over core NATS, from a gateway or control to the spawner that holds an
// instance. A call is one request and then any number of replies, in ordered frames with chunking,
// back-pressure, heartbeats and cancellation. It is retried only when it provably was not accepted.
//
// The first frame goes to the instance's subject, where one spawner at most gets it. Each frame names
// its sender's own subject for the call, and the rest go there.
package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Client is the calling end of the relay.
type Client struct {
	platform  job.Platform
	table     *table
	teams     teams
	instances *store.Mirror[deployment.Instance]
	unwatch   func() // stops the mirrors
	calls     atomic.Uint64
	catalogs  sync.Map // server id to *catalog
}

// NewClient returns a client, to be closed.
func NewClient(p job.Platform) (*Client, error) {
	ctx, unwatch := context.WithCancel(context.Background())
	c := &Client{platform: p, instances: store.NewMirror(p.Store.Instances, nil), unwatch: unwatch}
	c.teams.mirror = store.NewMirror(p.Store.Teams, nil)
	var err error
	c.table, err = newTable(p.Bus.Conn)
	if err == nil {
		err = watch(ctx, c.teams.mirror)
	}
	if err == nil {
		err = watch(ctx, c.instances)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// watch returns once a mirror has every record, and keeps it current until ctx ends.
func watch[T any](ctx context.Context, mirror *store.Mirror[T]) error {
	ended := make(chan error, 1)
	go func() { ended <- mirror.Run(ctx) }()
	select {
	case <-mirror.Ready():
		return nil
	case err := <-ended:
		return err
	}
}

// Close ends the calls under way.
func (c *Client) Close() {
	c.table.close(0)
	c.unwatch()
}

// Request makes one call as a client with no capabilities. A JSON-RPC error comes as an *mcp.Error.
func (c *Client) Request(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], method string, params json.RawMessage) (json.RawMessage, error) {
	client := mcp.Client{Connection: rand.Text(), Modern: true}
	m, err := mcp.Parse(mcp.Request("1", method, string(params)))
	if err == nil {
		err = m.Unambiguous()
	}
	if err != nil {
		return nil, err
	}
	m = mcp.Trusted(mcp.ModernRequest(m.Raw, client))
	raw, err := c.Send(ctx, token, server, client, m, func(string) error { return nil })
	if err != nil {
		return nil, err
	}
	response := mcp.Trusted(raw)
	return json.RawMessage(response.Result), response.Err()
}
