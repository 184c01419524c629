package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// backedUp is what slipway backup reports.
type backedUp struct {
	File    string            `json:"file"`
	Size    int64             `json:"size"`
	Servers int               `json:"servers"`
	Lacking []backup.Instance `json:"lacking,omitempty"`
	Keep    []string          `json:"keep"`
	Copied  []string          `json:"copied,omitempty"`
}

func (c *cli) backupCommand() *cobra.Command {
	var keys, credentials string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running platform, all but its keys, in one file",
		Long: `Save every team's servers, releases, sealed secrets, tokens, logs, audit and /data in one file, while the platform runs.
The keys are never in it. Keep them apart: slipway restore needs them.
If some instance's /data cannot be had, the rest goes to FILE.incomplete and the command fails.`,
		Example: `  slipway backup monday.backup --keys /mnt/vault/slipway
  slipway backup monday.backup --keys /mnt/vault/slipway --credentials credentials`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			ctx, _ = interrupts(ctx)
			result, contents, err := download(ctx, api, args[0])
			if err != nil {
				return fmt.Errorf("no backup was written to %s: %w", args[0], err)
			}
			c.commentary().printf("Saved %s (%s). Servers: %d. Instances with data: %d.\n",
				result.File, humanize.IBytes(uint64(result.Size)), result.Servers, len(contents.Instances)-len(result.Lacking)) //nolint:gosec // a file's size
			err = c.keepKeys(&result, keysOf(contents), cmp.Or(credentials, c.data), keys)
			if len(result.Lacking) > 0 {
				err = errors.Join(err, fmt.Errorf("the backup lacks the /data of:\n%sSee to those nodes, and back up again", listLacking(result.Lacking)))
			}
			return errors.Join(err, c.print(result, ""))
		}),
	}
	cmd.Flags().StringVar(&keys, "keys", "", "copy the keys that are on this machine into this `folder`")
	cmd.Flags().StringVar(&credentials, "credentials", "", "the `folder` that has a cluster's keys, if they are not in the data folder")
	return cmd
}

// download checks the backup as it arrives. One that lacks some data never replaces one that may have it.
func download(ctx context.Context, api *client.Client, name string) (result backedUp, contents backup.Contents, err error) {
	if err := replaceable(name); err != nil {
		return result, contents, err
	}
	err = writeWhole(name, func(file *os.File) (string, error) {
		err := api.Backup(ctx, func(r io.Reader) (err error) {
			contents, err = backup.Check(io.TeeReader(r, file))
			return err
		})
		switch {
		case err != nil && ctx.Err() != nil:
			return "", errors.New("it was interrupted")
		case errors.Is(err, backup.ErrDamaged):
			return "", errors.New("the platform broke off; its log has the cause")
		case err != nil:
			return "", err
		}
		result = backedUp{File: name, Servers: contents.Servers, Lacking: contents.Lacking()}
		if len(result.Lacking) > 0 {
			result.File += ".incomplete"
		}
		result.Size, err = file.Seek(0, io.SeekCurrent)
		return result.File, err
	})
	return result, contents, err
}

// replaceable lets a backup replace only an empty file or another backup, so that a mistyped name destroys nothing.
func replaceable(name string) error {
	info, err := os.Stat(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		start, _ := io.ReadAll(io.LimitReader(file, int64(len(backup.Magic))))
		if info.Size() == 0 || string(start) == backup.Magic {
			return nil
		}
	}
	return errors.New("it exists and is not a backup; name another file")
}

// keepKeys says which keys go with a backup, and if to names a folder, copies them there.
func (c *cli) keepKeys(result *backedUp, keys []apartKey, from, to string) (err error) {
	say := c.commentary()
	say.printf("The keys are not in the backup. Keep them apart from it:\n")
	for _, k := range keys {
		result.Keep = append(result.Keep, k.name)
		if to == "" {
			say.printf("  %s: without it, %s\n", k.name, k.loss)
			continue
		}
		failed := k.find(from)
		if k.text != nil {
			failed = c.placeKey(filepath.Join(to, k.name), k.text)
		}
		switch {
		case failed != nil:
			err = errors.Join(err, fmt.Errorf("%s was not copied: %w", k.name, failed))
		case k.text != nil:
			result.Copied = append(result.Copied, k.name)
			say.printf("  %s: copied to %s\n", k.name, to)
		case k.public == "":
			say.printf("  %s: there is none in %s\n", k.name, from)
		default:
			err = errors.Join(err, fmt.Errorf("%s is not in %s; give its folder with --data or --credentials, "+
				"or copy it from the machine of a %s", k.name, from, k.holder))
		}
	}
	if to == "" {
		say.printf("They are in the platform's data folder, or in a cluster's credentials. On that machine, --keys FOLDER copies them.\n")
	}
	return err
}

func listLacking(instances []backup.Instance) (text string) {
	for _, i := range instances {
		text += fmt.Sprintf("  %s/%s for %s, on %s\n", i.Team, i.Server, i.Member, i.Lacking)
	}
	return text
}
