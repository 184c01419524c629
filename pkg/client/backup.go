package client

import (
	"context"
	"io"
	"net/http"
)

// MaxData is the most that one instance's data may take when it is packed.
const MaxData = 64 << 30

// RestoreDataRequest goes with packed data.
type RestoreDataRequest struct {
	Digest string `query:"digest" doc:"The SHA-256 of the body."`
}

// Backup passes read a backup of the whole platform, in the form that package backup reads.
func (c *Client) Backup(ctx context.Context, read func(io.Reader) error) error {
	return c.do(ctx, http.MethodPost, route{platform: true, action: "backup"}, nil, read)
}

// RestoreData gives a member's instance, whose node is gone, packed data that has a SHA-256. For any other instance it gives Exists.
func (c *Client) RestoreData(ctx context.Context, name, member, digest string, packed io.Reader) error {
	to := server(name, "data")
	to.item, to.query = &member, queryOf(RestoreDataRequest{digest})
	_, err := fetch[struct{}](ctx, c, http.MethodPut, to, packed)
	return err
}
