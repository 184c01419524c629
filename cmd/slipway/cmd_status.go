package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) lsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "List the team's servers",
		Example: "  slipway ls",
		Args:    takes(0, 0),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, _ []string) error {
			if c.json {
				servers, err := api.ListJSON(ctx)
				if err != nil {
					return err
				}
				return c.out.array(servers)
			}
			servers, err := api.List(ctx)
			if err != nil {
				return err
			}
			if len(servers) == 0 {
				c.out.printf("There are no servers yet. Add one with: slipway deploy owner/repo\n")
				return nil
			}
			rows := [][]string{{"NAME", "STATE", "TOOLS", "BUILT FROM", "SOURCE", "URL"}}
			for _, s := range servers {
				state := s.State
				if newest := s.Deployment.State; newest != deployment.Live && string(newest) != state {
					state += " (update " + string(newest) + ")"
				}
				if s.AutoDeploy.Paused {
					state += " (auto-deploy paused)"
				}
				builtFrom := cmp.Or(s.Version, fmt.Sprintf("%.7s", s.Commit), "-")
				rows = append(rows, []string{s.Name, state, strconv.Itoa(s.Tools), builtFrom, s.Source.String(), s.URL})
			}
			c.out.table(rows)
			return nil
		}),
	}
}

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status NAME",
		Short: "Show a server, its newest deployment and its instances",
		Example: `  slipway status weather
  slipway status weather --json | jq -r .deployment.state`,
		Args: takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			server, err := api.Status(ctx, args[0])
			if err != nil {
				return err
			}
			if c.json {
				return c.out.document(server)
			}
			c.out.table(describeServer(server))
			return nil
		}),
	}
}

func describeServer(s client.Server) [][]string {
	rows := [][]string{
		{"Name", s.Name}, {"State", s.State}, {"URL", s.URL},
		{"Source", s.Source.String()}, {"Commit", s.Commit}, {"Spec", s.Spec}, {"Version", s.Version},
	}
	if s.Release > 0 {
		release := strconv.Itoa(s.Release)
		if s.Runtime.Name != "" {
			release += ", on " + s.Runtime.Name + " " + s.Runtime.Version
		}
		rows = append(rows,
			[]string{"Release", release},
			[]string{"Command", strings.Join(s.Command, " ")},
			[]string{"Tools", strconv.Itoa(s.Tools)})
	}
	d := s.Deployment
	rows = append(rows,
		[]string{"Arguments", strings.Join(s.Args, " ")},
		[]string{"Variables", strings.Join(s.Env, ", ")},
		[]string{"Pending", describePending(s)},
		[]string{"Hidden tools", strings.Join(s.Hidden, ", ")},
		[]string{"Auto-deploy", describeAutoDeploy(s)},
		[]string{"Deployment", describeDeployment(d)},
		[]string{"Changes", d.Changes.String()})
	if d.Error != nil {
		rows = append(rows, []string{"Error", fmt.Sprintf("while %s: %s", d.Error.Phase, strings.ReplaceAll(d.Error.Cause, "\t", "    "))})
		rows = append(rows, nextSteps(d)...)
	}
	for _, i := range s.Instances {
		text := fmt.Sprintf("%s: %s since %s\n%s", i.Member, i.State, localTime(i.Since), i.Reason)
		rows = append(rows, []string{"Instance", strings.TrimSpace(text)})
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

// describePending warns of settings that were asked for and did not go live.
func describePending(s client.Server) string {
	if len(s.Pending) == 0 || !s.Deployment.State.Final() {
		return ""
	}
	return strings.Join(s.Pending, ", ") + ": not in force, and tried with every push and deploy\n" +
		"to try a change on the live release instead, make it again with --live"
}

func describeAutoDeploy(s client.Server) string {
	auto := s.AutoDeploy
	text := string(auto.Mode)
	switch {
	case s.Source.Kind != deployment.GitHub:
		return ""
	case auto.Mode != deployment.Off:
		text += ", following " + auto.Ref
	case auto.Chosen == deployment.Off:
	case auto.Ref == "":
		text += ", as the source has not been resolved to a branch or a tag"
	default:
		text += ", as the repository is not yours; to follow it: slipway config set " + s.Name + " auto-deploy push"
	}
	if auto.Paused {
		text += "\n" + pauseLine(s)
	}
	if auto.Held != "" {
		text += "\nheld: " + oneLine(auto.Held, 300)
	}
	return text
}

func pauseLine(s client.Server) string {
	return "paused by a rollback, until: slipway redeploy " + s.Name
}

func describeDeployment(d client.Deployment) string {
	text := fmt.Sprintf("%d, %s", d.Number, d.State)
	if n := len(d.Phases); n > 0 {
		text += " since " + localTime(d.Phases[n-1].Start)
	}
	text += ", by " + string(d.Trigger)
	if d.Commit.SHA != "" {
		text += fmt.Sprintf(", of %.7s", d.Commit.SHA)
	}
	var took []string
	for i := 1; i < len(d.Phases); i++ {
		took = append(took, fmt.Sprintf("%s %s", d.Phases[i-1].State, seconds(d.Phases[i].Start.Sub(d.Phases[i-1].Start))))
	}
	return strings.TrimSpace(text + "\n" + strings.Join(took, ", "))
}
