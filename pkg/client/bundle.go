package client

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

// UploadPath uploads an archive, or a folder as archive.Bundle packs it. Dropped names the secrets that a folder kept back.
func (c *Client) UploadPath(ctx context.Context, path string) (stored Upload, dropped []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return stored, nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		stored, err = c.Upload(ctx, file)
		return stored, nil, err
	}
	r, w := io.Pipe()
	bundled := make(chan error)
	go func() {
		var err error
		dropped, err = archive.Bundle(ctx, w, path)
		w.CloseWithError(err)
		bundled <- err
	}()
	stored, err = c.Upload(ctx, r)
	r.Close()
	// A folder that cannot be read also breaks the request, but is the better explanation.
	if unread := <-bundled; unread != nil && !errors.Is(unread, io.ErrClosedPipe) {
		err = unread
	}
	return stored, dropped, err
}
