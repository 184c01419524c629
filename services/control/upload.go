package control

import (
	"context"
	"io"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Upload stores a bundle as it arrives, for a deploy to name. A refusal keeps nothing.
func (c *Control) Upload(ctx context.Context, caller Caller, bundle io.Reader) (client.Upload, error) {
	team, err := c.team(ctx, caller, access.Deploy)
	if err != nil {
		return client.Upload{}, err
	}
	blob, err := c.receive(ctx, team.ID, bundle, client.MaxUpload)
	return client.Upload{Name: blob.Name, Size: blob.Size}, err
}

func (c *Control) receive(ctx context.Context, folder string, bundle io.Reader, limit int64) (deployment.Blob, error) {
	var refusal error // a body that breaks also ends ctx, which would be the poorer explanation
	blob, err := c.store.Uploads.Put(ctx, folder, func(w io.Writer) error {
		refusal = copyBundle(w, bundle, limit)
		return refusal
	})
	if client.CodeOf(refusal) != "" {
		err = refusal
	}
	return blob, err
}

func copyBundle(w io.Writer, bundle io.Reader, limit int64) error {
	switch size, err := io.Copy(w, io.LimitReader(bundle, limit+1)); {
	case err != nil:
		return err
	case size == 0:
		return client.Errorf(client.Invalid, "the upload is empty; send a .tar.gz or a .zip")
	case size > limit:
		return tooLarge(limit)
	}
	return nil
}

func tooLarge(limit int64) error {
	return client.Errorf(client.TooLarge, "the limit for this request is %s; send less (a folder's .gitignore says what to leave out)", client.Size(limit))
}

func (c *Control) checkUpload(ctx context.Context, team store.Team, name string) error {
	stored, err := c.store.Uploads.Has(ctx, name)
	if err == nil && (!stored || !strings.HasPrefix(name, team.ID+"/")) {
		return client.Errorf(client.Invalid, "the team has no upload %.100q, and one is kept for an hour; upload the source again", name)
	}
	return err
}
