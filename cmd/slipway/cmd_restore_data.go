package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// restoreData fails if an instance that needs its data is left without, or if none needed it.
func (c *cli) restoreData(ctx context.Context, api *client.Client, f restoreFlags, file io.Reader, contents backup.Contents) (failed error) {
	wanted := map[string]backup.Instance{}
	for _, i := range contents.Instances {
		if i.Team != c.team || i.Server != f.server || i.Removed || f.member != "" && i.Member != f.member {
			continue
		}
		if i.Lacking != "" {
			failed = errors.Join(failed, fmt.Errorf("the backup lacks the data of %s (%s); use an earlier one", i.Member, i.Lacking))
			continue
		}
		wanted[i.Data.Name] = i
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
		err := sendData(ctx, api, i, packed)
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
	failed = errors.Join(failed, err)
	if failed == nil && len(restored) == 0 {
		return fmt.Errorf("nothing was restored, as no instance of %s has lost its node", f.server)
	}
	return errors.Join(failed, c.print(map[string]any{"server": f.server, "restored": restored}, ""))
}

// sendData gives the transport a pipe that ends with the request, since it may otherwise read on after a refusal.
func sendData(ctx context.Context, api *client.Client, i backup.Instance, packed io.Reader) error {
	r, w := io.Pipe()
	var copying sync.WaitGroup
	defer copying.Wait()
	defer r.Close()
	copying.Go(func() {
		_, err := io.Copy(w, packed)
		w.CloseWithError(err)
	})
	return api.RestoreData(ctx, i.Server, i.Member, i.Data.Digest, r)
}
