package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/importfile"
)

// importsAtOnce bounds the connections. The platform has its own limit on builds.
const importsAtOnce = 16

// imported is what became of one entry. Env has names only.
type imported struct {
	Entry string `json:"entry"`
	Name  string `json:"name"`
	// Result is live, failed, exists, disabled or refused; or in a dry run, ready.
	Result       string   `json:"result"`
	Source       string   `json:"source,omitempty"`
	Args         []string `json:"args,omitempty"`
	Env          []string `json:"env,omitempty"`
	URL          string   `json:"url,omitempty"`
	Reason       string   `json:"reason,omitempty"`
	Placeholders []string `json:"placeholders,omitempty"`
	Notes        []string `json:"notes,omitempty"`
}

func (c *cli) importCommand() *cobra.Command {
	var (
		dryRun, replace bool
		inputs          []string
	)
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Deploy the servers that an MCP client's file lists",
		Long: `Deploy the servers in an mcpServers file, a VS Code mcp.json or settings.json, or a DeployStack entry.
An entry that cannot be taken is named with its reason, and the rest go ahead. A server that is live already
is left as it is. It exits 0 only if every entry that is not disabled is live. FILE may be - for stdin.`,
		Example: `  slipway import .mcp.json --dry-run
  slipway import .vscode/mcp.json --input api-key="$API_KEY"`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			entries, err := readImport(args[0], inputs)
			if err != nil {
				return err
			}
			results := make([]imported, len(entries))
			for i, e := range entries {
				results[i] = describeEntry(e)
			}
			if dryRun {
				return c.reportImport(results)
			}
			return c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
				if err := c.importAll(ctx, api, entries, results, replace); err != nil {
					return err
				}
				return c.reportImport(results)
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "show what each entry would become; needs no platform")
	flags.BoolVar(&replace, "replace", false, "also deploy over the servers that exist; they keep their secrets and data")
	flags.StringArrayVar(&inputs, "input", nil, "the value of a ${input:ID}, as `ID=value`; repeatable")
	return cmd
}

func readImport(name string, pairs []string) (entries []importfile.Entry, err error) {
	inputs, err := readEnv("", pairs)
	if err != nil {
		return nil, errors.New("--input takes ID=value")
	}
	file, err := openInput(name)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", err)
	}
	defer file.Close()
	if entries, err = importfile.Read(file, importfile.Options{Getenv: os.Getenv, Inputs: inputs}); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return entries, nil
}

func describeEntry(e importfile.Entry) imported {
	r := imported{Entry: e.Key, Name: e.Request.Name, Result: "ready", Placeholders: e.Placeholders, Notes: e.Notes}
	switch {
	case e.Disabled:
		r.Result = "disabled"
	case e.Err != nil:
		r.Result, r.Reason = "refused", e.Err.Error()
	default:
		r.Source, r.Args, r.Env = e.Request.Source.String(), e.Request.Args, slices.Sorted(maps.Keys(e.Request.Env))
	}
	return r
}

// importAll deploys the entries that are ready, side by side, and fills in their results.
func (c *cli) importAll(ctx context.Context, api *client.Client, entries []importfile.Entry, results []imported, replace bool) error {
	servers, err := api.List(ctx)
	if err != nil {
		return err
	}
	existing := map[string]client.Server{}
	for _, s := range servers {
		existing[s.Name] = s
	}
	var deploying errgroup.Group
	deploying.SetLimit(importsAtOnce)
	for i, e := range entries {
		r, old := &results[i], existing[e.Request.Name]
		if r.Result != "ready" {
			continue
		}
		// A placeholder must not take the place of the value that has since been set.
		for _, name := range e.Placeholders {
			if slices.Contains(old.Env, name) {
				delete(e.Request.Env, name)
			}
		}
		source, _ := e.Request.Source.TakeCredentials()
		if old.Release > 0 && old.Source.Same(source) && !replace {
			*r = imported{Entry: r.Entry, Name: r.Name, Result: "exists", Source: old.Source.String(), URL: old.URL,
				Reason: "left as it is; --replace deploys the entry over it"}
			continue
		}
		e.Request.Replace = replace
		deploying.Go(func() error {
			if url, err := c.importOne(ctx, api, e.Request); err != nil {
				r.Result, r.Reason = "failed", err.Error()
			} else {
				r.Result, r.URL = "live", url
			}
			c.notes.printf("%s: %s\n", r.Name, r.Result)
			return nil
		})
	}
	return deploying.Wait()
}

func (c *cli) importOne(ctx context.Context, api *client.Client, request client.DeployRequest) (url string, err error) {
	server, err := openDeployment(ctx, api, request, c.notes)
	if err != nil {
		return "", err
	}
	ended, err := awaitQuietly(ctx, api, server)
	if err != nil {
		return "", err
	}
	return server.URL, outcome(ended)
}

func (c *cli) reportImport(results []imported) (err error) {
	var missed []string
	rows := [][]string{{"NAME", "RESULT", "DETAILS"}}
	for _, r := range results {
		if r.Result == "failed" || r.Result == "refused" {
			missed = append(missed, r.Name)
		}
		rows = append(rows, []string{r.Name, r.Result, r.details()})
	}
	if c.json {
		err = c.out.document(results)
	} else {
		c.out.table(rows)
	}
	if len(missed) > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d entries left out: %s", len(missed), len(results), strings.Join(missed, ", ")))
	}
	return err
}

func (r imported) details() string {
	lines := []string{r.Source, r.URL, r.Reason}
	if len(r.Args) > 0 {
		lines[0] += " -- " + strings.Join(r.Args, " ")
	}
	if r.Entry != "" && r.Entry != r.Name {
		lines = append(lines, fmt.Sprintf("the file calls it %.70q", r.Entry))
	}
	if len(r.Env) > 0 {
		lines = append(lines, "secrets: "+strings.Join(r.Env, ", "))
	}
	for _, name := range r.Placeholders {
		lines = append(lines, fmt.Sprintf("%s seems to be a placeholder; run: slipway secret set %s %[1]s=…", name, r.Name))
	}
	lines = slices.DeleteFunc(append(lines, r.Notes...), func(line string) bool { return line == "" })
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\t", "    ")
}
