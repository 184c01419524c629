package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/definitions"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const appliesAtOnce = 4

// applied is a server's change and how it went.
type applied struct {
	definitions.Change
	Error string `json:"error,omitempty"`

	before client.Server
}

func (c *cli) applyCommand() *cobra.Command {
	var (
		options definitions.Options
		dryRun  bool
	)
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the team's servers as a file defines them",
		Long: `Show how the team differs from a file like that of slipway export, and make it so. A FILE of - is stdin.
What the file leaves out of a server goes back to its default. Nothing changes unless the whole file passes its checks.
It exits 1 if any server failed, once it has done the others.`,
		Example: `  slipway apply servers.toml --dry-run
  slipway apply servers.toml --prune`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			results, err := c.compare(ctx, api, args[0], options, dryRun)
			if err != nil {
				return fmt.Errorf("%w\nNothing was changed", err)
			}
			c.commentary().printf("%s", describeChanges(results))
			if !dryRun {
				c.applyAll(ctx, api, filepath.Dir(args[0]), results)
			}
			return c.reportApply(results, dryRun)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the servers and secrets that the file does not name")
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "let a different source take over a name, its secrets and its data")
	return cmd
}

// compare reads the file and the team side by side, and returns what would change.
func (c *cli) compare(ctx context.Context, api *client.Client, name string, options definitions.Options, dryRun bool) ([]applied, error) {
	servers := sync.OnceValues(func() ([]definitions.Current, error) { return currentServers(ctx, api) })
	if name != "-" { // stdin may take so long that the list is out of date
		go servers() //nolint:errcheck // it is asked for again below
	}
	file, err := readDefinitions(name)
	if err != nil {
		return nil, err
	}
	me, err := api.Me(ctx)
	if err != nil {
		return nil, err
	}
	token := &store.Token{Team: me.Team, Role: me.Role, Scope: me.Scope, Servers: me.Servers}
	admin := access.May(token, access.Administer, me.Team, "")
	if !admin && !dryRun {
		return nil, errors.New("applying a file takes an admin's token that is not limited to a scope or to servers; a member's will do for --dry-run")
	}
	options.Operator = access.May(token, access.Operate, "", "")
	options.Inspect = func(path string) (string, string, error) { return inspectUpload(ctx, filepath.Dir(name), path) }
	team := definitions.Team{Name: c.team, KnowsSecrets: admin}
	if team.Servers, err = servers(); err != nil {
		return nil, err
	}
	if admin {
		secrets, err := api.TeamSecrets(ctx)
		if err != nil {
			return nil, err
		}
		for _, secret := range secrets {
			team.Secrets = append(team.Secrets, secret.Name)
		}
	}
	changes, err := file.Compare(team, options)
	before := make(map[string]*client.Server, len(team.Servers))
	for i := range team.Servers {
		before[team.Servers[i].Name] = &team.Servers[i].Server
	}
	results := make([]applied, len(changes))
	for i, change := range changes {
		results[i].Change = change
		if server := before[change.Name]; server != nil {
			results[i].before = *server
		}
	}
	return results, err
}

func readDefinitions(name string) (definitions.File, error) {
	file, err := openInput(name)
	if err != nil {
		return definitions.File{}, err
	}
	defer file.Close()
	if name == "-" {
		name = "stdin"
	}
	return definitions.Parse(name, file)
}

// inspectUpload follows no link out of the file's folder, since whoever proposes a change to the file can add one.
func inspectUpload(ctx context.Context, folder, path string) (digest, absolute string, err error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", "", err
	}
	defer root.Close()
	if _, err := root.Stat(path); err != nil {
		return "", "", fmt.Errorf("there is no folder or archive at %s within this file's folder (%w); check the path", path, errors.Unwrap(err))
	}
	if absolute, err = filepath.Abs(filepath.Join(folder, path)); err != nil {
		return "", "", err
	}
	digest, err = archive.Digest(ctx, absolute)
	return digest, absolute, err
}

// applyAll removes servers last, so that one that is renamed serves until its successor has been tried.
func (c *cli) applyAll(ctx context.Context, api *client.Client, folder string, results []applied) {
	for _, removals := range []bool{false, true} {
		var applying errgroup.Group
		applying.SetLimit(appliesAtOnce)
		for i := range results {
			r := &results[i]
			if r.Action == definitions.Unlisted || removals != (r.Action == definitions.Remove) {
				continue
			}
			applying.Go(func() error {
				if err := c.applyOne(ctx, api, folder, *r); err != nil {
					r.Error = err.Error()
					c.commentary().printf("%s: failed\n", r.Name)
				} else if r.Action != definitions.Unchanged {
					c.commentary().printf("%s: done\n", r.Name)
				}
				return nil
			})
		}
		_ = applying.Wait() // each failure is in its result
	}
}

func (c *cli) applyOne(ctx context.Context, api *client.Client, folder string, r applied) (err error) {
	if r.Action == definitions.Remove {
		return api.Remove(ctx, r.Name, false)
	}
	if r.Egress != nil {
		if _, err := api.ChangeEgress(ctx, r.Name, client.EgressRequest{Set: r.Egress}); err != nil {
			return err
		}
	}
	reply := client.Configured{Server: r.before}
	switch {
	case r.Configure != nil:
		reply, err = api.Configure(ctx, r.Name, *r.Configure)
	case r.Deploy != nil:
		if r.Upload != "" {
			if r.Deploy.Source.Upload, err = upload(ctx, api, filepath.Join(folder, r.Upload), c.notes); err != nil {
				return err
			}
		}
		reply.Opened = true
		reply.Server, err = api.Deploy(ctx, *r.Deploy)
	}
	if err != nil {
		return err
	}
	return settle(ctx, api, reply)
}

// settle waits for a server's deployment. One opened earlier counts too if what it asked for is not yet
// running, so that a failed apply does not pass by being run again.
func settle(ctx context.Context, api *client.Client, server client.Configured) error {
	d := server.Deployment
	unrelated := d.Undone || d.Trigger == deployment.ByPush || d.Trigger == deployment.ByRollback
	if !server.Opened && unrelated && server.Release > 0 && server.Unmet == 0 {
		return nil
	}
	if !d.State.Final() {
		var err error
		if d, err = awaitQuietly(ctx, api, server.Server); err != nil {
			return err
		}
	}
	err := outcome(d)
	if err == nil && d.Release < server.Unmet { // only settings or a rollback have gone live since
		return errors.New(unmet(server.Server))
	}
	if err != nil && !server.Opened {
		return fmt.Errorf("%w\nThat was an earlier deployment; to try it again, run: slipway redeploy %s", err, server.Name)
	}
	return err
}

func unmet(server client.Server) string {
	return fmt.Sprintf("its source is %s since deployment %d, but no release of that has gone live; correct the file, or run: slipway redeploy %s",
		server.Source, server.Unmet, server.Name)
}

func describeChanges(results []applied) string {
	var b strings.Builder
	side := func(mark, key, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s%s = %s\n", mark, key, strings.ReplaceAll(value, "\n", "\n"+mark))
		}
	}
	for _, r := range results {
		if r.Action == definitions.Unchanged || r.Action == definitions.Unlisted {
			continue
		}
		fmt.Fprintf(&b, "%s %s\n", r.Action, r.Name)
		for _, d := range r.Differences {
			side("  - ", d.Key, d.From)
			side("  + ", d.Key, d.To)
		}
	}
	return b.String()
}

func (c *cli) reportApply(results []applied, dryRun bool) error {
	var (
		b        strings.Builder
		failures []error
		changed  int
		behind   bool
	)
	for _, r := range results {
		for _, name := range r.Missing {
			fmt.Fprintf(&b, "%s lacks a secret; run: slipway secret set %[1]s %s --team %s\n", r.Name, name, c.team)
		}
		if r.Kept != nil {
			fmt.Fprintf(&b, "%s has secrets that the file does not name, which --prune would remove: %s\n", r.Name, strings.Join(r.Kept, ", "))
		}
		if dryRun && r.before.Unmet > 0 && (r.Action == definitions.Unchanged || r.Action == definitions.Configure) {
			behind = true
			fmt.Fprintf(&b, "%s: %s\n", r.Name, unmet(r.before))
		}
		switch {
		case r.Error != "":
			failures = append(failures, fmt.Errorf("%s: %s", r.Name, strings.ReplaceAll(r.Error, "\n", "\n  ")))
		case r.Action == definitions.Unlisted:
			fmt.Fprintf(&b, "%s is not in the file; --prune would remove it\n", r.Name)
		case r.Action != definitions.Unchanged:
			changed++
		}
	}
	switch {
	case changed == 0 && failures == nil && !behind:
		b.WriteString("No change.\n")
	case dryRun:
		fmt.Fprintf(&b, "Servers that would change: %d. This was a dry run.\n", changed)
	default:
		fmt.Fprintf(&b, "Servers changed: %d. Failed: %d.\n", changed, len(failures))
	}
	return errors.Join(append(failures, c.print(results, "%s", &b))...)
}
