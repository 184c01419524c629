package main

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/cluster"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)

func (c *cli) clusterCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "cluster",
		Short:   "Prepare a cluster",
		Example: "  slipway cluster init credentials nats-1.corp nats-2.corp nats-3.corp",
	}, &cobra.Command{
		Use:   "init FOLDER HOST HOST HOST...",
		Short: "Make the NATS servers' configurations, and a credential for each service",
		Long: `Make a subfolder for each NATS server, on the hosts given, and one for each service. Give a machine only those that it runs.
Run it again on the same folder after an upgrade, to add a host, or to renew the certificates: it keeps every key.`,
		Example: "  slipway cluster init credentials nats-1.corp nats-2.corp nats-3.corp",
		Args:    takes(4, 10),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, hosts := args[0], args[1:]
			for i, host := range hosts {
				if _, err := netip.ParseAddr(host); len(host) > 253 || err != nil && !hostName.MatchString(host) {
					return fmt.Errorf("%q is not a host; give a name or an address, with no scheme or port", host)
				}
				if slices.Contains(hosts[:i], host) {
					return fmt.Errorf("%s is given twice; each NATS server needs a host of its own", host)
				}
			}
			urls, err := cluster.Init(dir, hosts)
			if err != nil {
				return err
			}
			nats := strings.Join(urls, ",")
			if c.json {
				return c.out.document(map[string]string{"credentials": dir, "nats": nats})
			}
			c.out.printf("On each host, in its nats-N folder:\n  nats-server -c nats.conf\nThen, for each service:\n"+
				"  slipway serve SERVICE --credentials %s --nats %s\nKeep the authority folder off those machines.\n", dir, nats)
			return nil
		},
	})
}
