package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
)

const defaultTail = 1000

func (c *cli) logsCommand() *cobra.Command {
	var request client.LogsRequest
	var tailGiven bool
	cmd := &cobra.Command{
		Use:   "logs NAME [--build [DEPLOYMENT]]",
		Short: "Show what a server or its build printed",
		Long: "Show what a server printed, with its secrets masked, or the output of a deployment: by its number, or the newest.\n" +
			"With --json each line is an object with a time and a text.",
		Example: `  slipway logs weather --since 10m -f
  slipway logs weather --build 12`,
		Args: cobra.MatchAll(takes(1, 2), func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				if request.Deployment, err = strconv.Atoi(args[1]); err != nil || request.Deployment < 1 {
					return fmt.Errorf("%.70q is not the number of a deployment; see slipway status %s", args[1], args[0])
				}
			}
			return nil
		}),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			if tailGiven || !request.Since.IsZero() {
				return api.Logs(ctx, args[0], request, c.printLines)
			}
			request.Tail = defaultTail + 1 // to learn whether there are more; only the tail makes a batch so long
			return api.Logs(ctx, args[0], request, func(lines []bus.Line) error {
				if len(lines) > defaultTail {
					c.notes.printf("Showing the last %d lines; for more, add --tail N or --tail all.\n", defaultTail)
					lines = lines[1:]
				}
				return c.printLines(lines)
			})
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&request.Build, "build", false, "show a deployment's output")
	flags.BoolVarP(&request.Follow, "follow", "f", false, "wait for more lines")
	flags.StringVar(&request.Member, "member", "", "show only this member's instance")
	flags.Func("tail", "start with the last `N` lines, or all (default 1000, or with --since all)", func(text string) (err error) {
		tailGiven = true
		if text == "all" {
			request.Tail = 0
			return nil
		}
		if request.Tail, err = strconv.Atoi(text); err != nil || request.Tail < 1 || request.Tail > client.MaxTail {
			return fmt.Errorf("use a number from 1 to %d, or all", client.MaxTail)
		}
		return nil
	})
	flags.Func("since", "start at this `time`: 10m, 2d, 2030-01-31 or 2030-01-31T09:00:00Z", moment(&request.Since))
	return cmd
}

func (c *cli) printLines(lines []bus.Line) error {
	return printEach(c, lines, func(line bus.Line) string { return localTime(line.Time) + "  " + line.Text })
}
