package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// restoreData fails if an instance that needs its data is left without, or if none needed it.
func (c *cli) restoreData(ctx context.Context, api *client.Client, f restoreFlags, file io.Reader, contents backup.Contents) (failed error) {
	wanted := map[string]backup.Instance{}
	for _, i := range contents.Instances {
		switch {
		case i.Team != c.team || i.Server != f.server || i.Removed || f.member != "" && i.Member != f.member:
		case i.Lacking != "":
			failed = errors.Join(failed, fmt.Errorf("the backup lacks the data of %s (%s); use an earlier one", i.Member, i.Lacking))
		default:
			wanted[i.Data.Name] = i
		}
	}
	if len(wanted) == 0 && failed == nil {
		return fmt.Errorf("the backup has no data of %s in the team %s; check --server, --member and --team", f.server, c.team)
	}
	restored := []string{}
	err := backup.Blobs(file, func(name string, packed io.Reader) error {
		i, ok := wanted[name]
		if !ok {
			return nil
		}
		// The transport may read on after a refusal, so it is given a pipe that ends with the request.
		r, w := io.Pipe()
		copied := make(chan struct{})
		go func() { _, err := io.Copy(w, packed); w.CloseWithError(err); close(copied) }()
		err := api.RestoreData(ctx, i.Server, i.Member, i.Data.Digest, r)
		r.Close()
		<-copied
		switch {
		case err == nil:
			restored = append(restored, i.Member)
			c.commentary().printf("Restored the data of %s for %s\n", i.Server, i.Member)
		case client.CodeOf(err) == client.Exists:
			c.notes.printf("Left the instance of %s: %v\n", i.Member, err)
		default:
			failed = errors.Join(failed, fmt.Errorf("the data of %s: %w", i.Member, err))
		}
		return nil
	})
	if failed = errors.Join(failed, err); failed == nil && len(restored) == 0 {
		return fmt.Errorf("nothing was restored, as no instance of %s has lost its node", f.server)
	}
	return errors.Join(failed, c.print(map[string]any{"server": f.server, "restored": restored}, ""))
}
