package control

import (
	"context"
	"encoding/json"
	"io"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// compareTools says what a deployment that passed the gate changes for the model.
func (c *Control) compareTools(ctx context.Context, d deployment.Deployment) (none deployment.ToolChanges, err error) {
	var base deployment.Blob
	if d.Base != nil {
		base = d.Base.Handshake.Catalog
	}
	if base.Digest == d.Handshake.Catalog.Digest {
		return none, nil
	}
	before, err := c.readTools(ctx, base)
	if err != nil {
		return none, err
	}
	after, err := c.readTools(ctx, d.Handshake.Catalog)
	if err != nil {
		return none, err
	}
	return deployment.CompareTools(before, after), nil
}

func (c *Control) readTools(ctx context.Context, blob deployment.Blob) ([]deployment.Tool, error) {
	if blob.Name == "" {
		return nil, nil
	}
	var catalog mcp.Catalog
	err := c.store.Blobs.Get(ctx, blob.Name, func(r io.Reader) error { return json.NewDecoder(r).Decode(&catalog) })
	var list struct{ Tools []deployment.Tool }
	if text := catalog.Lists[mcp.ListTools]; err == nil && text != nil {
		err = json.Unmarshal(text, &list)
	}
	return list.Tools, err
}
