package main

import (
	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/services/control"
)

func (c *cli) openAPICommand() *cobra.Command {
	return &cobra.Command{
		Use:     "openapi",
		Short:   "Print the API's OpenAPI description",
		Example: "  slipway openapi > openapi.json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			description, err := control.OpenAPI()
			if err != nil {
				return err
			}
			return c.out.document(description)
		},
	}
}
