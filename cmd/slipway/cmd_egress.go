package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
)

const ruleHelp = `A RULE allows TCP to one of these, on any port or with :PORT on one:

  public            every public address; the default
  api.example.com   that name
  *.example.com     the names under it
  1.2.3.0/24        an address or a block; IPv6 with a port is [2600::/32]:443

Only an operator can add a private one, and it needs a port: 10.0.0.5:5432, db.corp:5432, or for an
internet name that has a private address, private:db.example.com:5432.
A change holds at once, for open connections too.`

func (c *cli) egressCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "egress",
		Short:   "Choose where a server may connect, and see where it did",
		Long:    "Choose where a server may connect, and see where it did.\n\n" + ruleHelp,
		Example: "  slipway egress set weather api.example.com:443",
	}, &cobra.Command{
		Use:     "ls NAME",
		Short:   "Show a server's rules, what it reached and what it was denied",
		Example: "  slipway egress ls weather",
		Args:    takes(1, 1),
		RunE:    c.withAPI(c.listEgress),
	},
		c.egressVerb("set", "Replace a server's rules; none allows nothing", "api.example.com:443 '*.example.org'",
			func(rules []string) client.EgressRequest { return client.EgressRequest{Set: rules} }),
		c.egressVerb("add", "Allow a server more", "db.corp:5432",
			func(rules []string) client.EgressRequest { return client.EgressRequest{Add: rules} }),
		c.egressVerb("rm", "Take rules from a server", "public",
			func(rules []string) client.EgressRequest { return client.EgressRequest{Remove: rules} }),
	)
}

func (c *cli) egressVerb(verb, short, example string, request func([]string) client.EgressRequest) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " NAME RULE...",
		Short:   short,
		Long:    short + ".\n\n" + ruleHelp,
		Example: "  slipway egress " + verb + " weather " + example,
		Args:    takes(2, egress.MaxRules+1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			rules := strings.Split(strings.Join(args[1:], ","), ",") // by spaces or by commas
			now, err := api.ChangeEgress(ctx, args[0], request(rules))
			if err != nil {
				return err
			}
			return c.print(now, "%s", describeRules(args[0], now.Rules))
		}),
	}
}

func describeRules(name string, texts []string) string {
	text := "Rules: " + strings.Join(texts, ", ") + "\n"
	rules, _ := egress.ParseRules(texts) // only for the hint
	if rules.Open() && slices.ContainsFunc(rules, func(r egress.Rule) bool { return !r.Private && r != egress.Rule{} }) {
		text += "Every public address is still allowed. To allow only the rest: slipway egress rm " + name + " public\n"
	}
	return text
}

func (c *cli) listEgress(ctx context.Context, api *client.Client, args []string) error {
	found, err := api.Egress(ctx, args[0])
	if err != nil {
		return err
	}
	if err := c.print(found, "%s", describeRules(args[0], found.Rules)); err != nil || c.json {
		return err
	}
	rows := [][]string{{"DESTINATION", "OUTCOME", "TIMES", "LAST"}}
	list := func(outcome string, destinations []deployment.Destination) {
		for _, d := range destinations {
			rows = append(rows, []string{d.Address, outcome, strconv.Itoa(d.Count), localTime(d.Last)})
		}
	}
	list("denied", found.Denied)
	list("reached", found.Reached)
	if len(rows) > 1 {
		c.out.printf("\n")
		c.out.table(rows)
	}
	return nil
}
