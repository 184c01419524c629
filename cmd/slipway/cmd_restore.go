package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

type restoreFlags struct{ keys, urls, credentials, server, member string }

func (c *cli) restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a platform from a backup, or bring back one server's data",
		Long: `Restore a backup into an empty data folder, for slipway up, or with --nats into a new cluster whose services have not started.
It needs the keys that were kept apart. If it is cut short, run it again.

With --server it works on a running platform instead, and gives that server's instances whose node is gone their /data.`,
		Example: `  slipway restore monday.backup --keys /mnt/vault/slipway --data /var/lib/slipway
  slipway restore monday.backup --keys /mnt/vault/slipway --nats tls://nats-1.corp --credentials credentials
  slipway restore monday.backup --server notes`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case f.server == "" && f.member != "":
				return errors.New("--member needs --server")
			case f.server == "" && f.keys == "":
				return errors.New("a backup does not hold the key to its secrets; give the folder that has secrets.key with --keys")
			case f.server == "" && f.urls == "" && f.credentials != "":
				return errors.New("--credentials is for a cluster; give its NATS servers with --nats")
			}
			file, contents, err := openBackup(args[0])
			if err != nil {
				return fmt.Errorf("cannot restore %s: %w; nothing was changed", args[0], err)
			}
			defer file.Close()
			if f.server == "" {
				return c.restore(cmd.Context(), f, file, contents)
			}
			return c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
				return c.restoreData(ctx, api, f, file, contents)
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.keys, "keys", "", "the `folder` with the keys: that of slipway backup --keys, or the old data or credentials folder")
	flags.StringVar(&f.urls, "nats", "", "a new cluster's NATS servers' `URLs`, with commas between")
	flags.StringVar(&f.credentials, "credentials", "", "the `folder` that slipway cluster init made for that cluster")
	flags.StringVar(&f.server, "server", "", "restore only the /data of the server of this `name`")
	flags.StringVar(&f.member, "member", "", "with --server, only that of the member of this `name`")
	return cmd
}

// openBackup returns a backup at its start, having read it through once.
func openBackup(name string) (*os.File, backup.Contents, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, backup.Contents{}, err
	}
	contents, err := backup.Check(file)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
	}
	return file, contents, err
}

func (c *cli) restore(ctx context.Context, f restoreFlags, file io.Reader, contents backup.Contents) error {
	keys := keysOf(contents)
	for i := range keys {
		k := &keys[i]
		if err := k.find(f.keys); err != nil {
			return fmt.Errorf("%w; put the right one there. Without it, %s", err, k.loss)
		}
		if k.text == nil && k.holder == bus.Spawner {
			return fmt.Errorf("%s is not in %s; without it, %s", k.name, f.keys, k.loss)
		}
	}
	b, disconnect, err := c.openTarget(ctx, f)
	if err != nil {
		return err
	}
	defer disconnect()
	without := map[string]string{}
	err = backup.Restore(ctx, b, file, func(s *store.Store) (err error) {
		for _, k := range keys {
			if k.text != nil {
				err = errors.Join(err, c.installKey(k, f.credentials))
				continue
			}
			without[k.name] = k.loss
			if k.public != "" {
				err = errors.Join(err, access.ForgetKey(ctx, s, k.holder))
			}
		}
		return err
	})
	if errors.Is(err, store.ErrHasData) {
		return errHasData(cmp.Or(f.urls, c.data))
	} else if err != nil {
		return fmt.Errorf("the restore did not finish: %w; no service will start on it until you have run it again", err)
	}
	return c.reportRestore(f, keys, contents, without)
}

func errHasData(place string) error {
	return fmt.Errorf("%s has a platform's data, which is left as it is; restore into an empty folder with --data, or into a cluster whose services have never started", place)
}

func (c *cli) reportRestore(f restoreFlags, keys []apartKey, contents backup.Contents, without map[string]string) error {
	lacking := contents.Lacking()
	if c.json {
		return c.out.document(map[string]any{"servers": contents.Servers, "without": without, "lacking": lacking})
	}
	c.out.printf("Restored. Servers: %d. Instances with data: %d.\n", contents.Servers, len(contents.Instances)-len(lacking))
	for _, k := range keys {
		if k.text == nil {
			c.out.printf("There is no %s in %s, so %s.\n", k.name, f.keys, k.loss)
		}
	}
	if len(lacking) > 0 {
		c.out.printf("These wait for their node, or for slipway restore --server with an earlier backup:\n%s", listLacking(lacking))
	}
	if f.urls == "" {
		c.out.printf("Stop the old platform, then run slipway up --data %s with the old one's flags.\n", c.data)
	} else {
		c.out.printf("The keys are in %s. Give them to the services' machines, stop the old platform, then start the services.\n", cmp.Or(f.credentials, c.data))
	}
	return nil
}

// openTarget connects as control to a cluster, or to the NATS of the data folder.
func (c *cli) openTarget(ctx context.Context, f restoreFlags) (b *bus.Bus, disconnect func(), err error) {
	if f.urls != "" {
		if b, err = cluster.Connect(f.urls, f.credentials, bus.Control); err != nil {
			return nil, nil, err
		}
		if err := awaitJetStream(ctx, b); err != nil {
			b.Close()
			return nil, nil, fmt.Errorf("JetStream does not answer: %w; start all of the NATS servers", err)
		}
		return b, b.Close, nil
	}
	if _, err := os.Stat(filepath.Join(c.data, "node")); err == nil { // a spawner's, even if its NATS is elsewhere
		return nil, nil, errHasData(c.data)
	}
	h, err := openHome(ctx, c.data, "", "")
	if err != nil {
		return nil, nil, err
	}
	if b, err = h.connect(bus.Control); err != nil {
		h.close()
		return nil, nil, err
	}
	return b, func() { b.Close(); h.close() }, nil
}

// awaitJetStream gives a cluster that has just started time to elect its leader.
func awaitJetStream(ctx context.Context, b *bus.Bus) error {
	deadline := time.Now().Add(time.Minute)
	for {
		asking, cancel := context.WithTimeout(ctx, time.Second)
		err := store.Prepare(asking, b)
		cancel()
		if !bus.Unavailable(err) || time.Now().After(deadline) || !wait.For(ctx, 250*time.Millisecond) {
			return err
		}
	}
}
