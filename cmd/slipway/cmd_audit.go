package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
)

const auditTail = 100

func (c *cli) auditCommand() *cobra.Command {
	var request client.AuditRequest
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who changed what, and who called which tool",
		Long: `Show who changed what, and who called which tool, oldest first: the last 100 records, or with --since or --json all of them.
With --json each line is one record.`,
		Example: `  slipway audit --since 1h --server weather
  slipway audit --kind change --json > changes.jsonl`,
		Args: takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			emit := func(records []audit.Record) error {
				return printEach(c, records, func(r audit.Record) string { return auditLine(r, request.All) })
			}
			if c.json || !request.Since.IsZero() {
				return api.Audit(ctx, request, emit)
			}
			records, err := lastRecords(ctx, api, request, auditTail+1)
			if err != nil {
				return err
			}
			if len(records) > auditTail {
				c.notes.printf("Showing the last %d records; for more, add --since or --json.\n", auditTail)
				records = records[1:]
			}
			return emit(records)
		}),
	}
	flags := cmd.Flags()
	flags.Func("since", "start at this `time`: 10m, 2d, 2030-01-31 or 2030-01-31T09:00:00Z", moment(&request.Since))
	flags.Func("until", "end before this `time`", moment(&request.Until))
	flags.StringVar(&request.Member, "member", "", "only what this member did")
	flags.StringVar(&request.Server, "server", "", "only what concerns this server")
	flags.StringVar(&request.Tool, "tool", "", "only calls of this tool")
	flags.StringVar((*string)(&request.Kind), "kind", "", "only change, call or loss")
	flags.StringVar((*string)(&request.Outcome), "outcome", "", "only ok, tool_error, failed, refused or cancelled")
	flags.BoolVar(&request.All, "all", false, "for an operator: every team, and the platform itself")
	cmd.AddCommand(&cobra.Command{
		Use:       "arguments on|off",
		Short:     "Say whether the team's audit keeps the arguments of tool calls",
		Example:   "  slipway audit arguments on",
		ValidArgs: []string{"on", "off"},
		Args:      cobra.MatchAll(takes(1, 1), cobra.OnlyValidArgs),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			settings, err := api.ConfigureAudit(ctx, client.AuditSettings{Arguments: args[0] == "on"})
			if err != nil {
				return err
			}
			return c.print(settings, "Keeping the arguments of tool calls is %s.\n", args[0])
		}),
	})
	return cmd
}

// lastRecords returns so many of the newest records, oldest first.
func lastRecords(ctx context.Context, api *client.Client, request client.AuditRequest, count int) (records []audit.Record, err error) {
	cursor := ""
	for len(records) < count {
		page, err := api.AuditPage(ctx, request, client.PageRequest{Limit: count - len(records), Cursor: cursor})
		if err != nil {
			return nil, err
		}
		records = append(records, page.Items...)
		if page.Next == "" {
			break
		}
		cursor = page.Next
	}
	slices.Reverse(records)
	return records, nil
}

// auditLine keeps a record on one line, so that no caller's text can pass for another record.
func auditLine(r audit.Record, withTeam bool) string {
	who := cmp.Or(r.Member, r.MemberID, "(slipway)")
	if withTeam {
		who = cmp.Or(r.Team, r.TeamID) + "/" + who
	}
	parts := []string{r.Server, r.Action, r.Tool, r.Arguments, r.Reason}
	if len(r.Details) > 0 {
		details, _ := json.Marshal(r.Details) // it came as JSON
		parts = append(parts, string(details))
	}
	if r.Kind == audit.Call {
		parts = append(parts, fmt.Sprintf("%.1fms", r.Duration))
	}
	what := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
	return fmt.Sprintf("%s  %-6s  %-10s  %-12s  %s", localTime(r.Time), r.Kind, r.Outcome, who, strings.ReplaceAll(what, "\n", " "))
}
