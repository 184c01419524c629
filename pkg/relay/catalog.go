package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

type catalog struct {
	mcp.Catalog
	digest string
}

// Catalog returns what a server's live release said about itself at the gate. It must not be changed.
func (c *Client) Catalog(ctx context.Context, server *deployment.Server) (*mcp.Catalog, error) {
	blob := server.Live.Handshake.Catalog
	cached, _ := c.catalogs.Load(server.ID)
	if known, ok := cached.(*catalog); ok && known.digest == blob.Digest {
		return &known.Catalog, nil
	}
	loaded := &catalog{digest: blob.Digest}
	err := c.platform.Store.Blobs.Get(ctx, blob.Name, func(r io.Reader) error {
		return json.NewDecoder(r).Decode(&loaded.Catalog)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog of %s: %w", server.Name, err)
	}
	c.catalogs.Store(server.ID, loaded)
	return &loaded.Catalog, nil
}

// Forget frees what is remembered about a removed server.
func (c *Client) Forget(server string) { c.catalogs.Delete(server) }

// recall answers a list request from the catalog.
func (c *Client) recall(ctx context.Context, server *deployment.Server, client mcp.Client, m mcp.Message) (string, error) {
	catalog, err := c.Catalog(ctx, server)
	if err != nil {
		return "", err
	}
	list, ok := catalog.Lists[m.Method]
	if !ok {
		return "", mcp.Errorf(mcp.CodeMethodNotFound, "%s does not offer %s", server.Name, m.Method)
	}
	return client.Respond(m, mcp.Text(list)), nil
}
