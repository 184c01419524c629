package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func (c *cli) registryCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "registry",
		Short:   "Give the team's builds private npm registries and Python indexes",
		Example: "  slipway registry add @acme https://packages.example.com/npm",
	}, c.registryAddCommand(), &cobra.Command{
		Use:     "ls",
		Short:   "List the team's registries",
		Example: "  slipway registry ls",
		Args:    takes(0, 0),
		RunE:    c.withAPI(c.listRegistries),
	}, &cobra.Command{
		Use:     "rm NAME",
		Short:   "Remove a registry and its credential",
		Example: "  slipway registry rm @acme",
		Args:    takes(1, 1),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) error {
			if err := api.RemoveRegistry(ctx, args[0]); err != nil {
				return err
			}
			return c.print(map[string]string{"removed": args[0]}, "Removed %s.\n", args[0])
		}),
	})
}

func (c *cli) registryAddCommand() *cobra.Command {
	var request client.RegistryRequest
	var anonymous bool
	cmd := &cobra.Command{
		Use:   "add NAME URL",
		Short: "Add a registry, or replace the one of that name",
		Long: `Add a registry, or replace the one of that name. NAME says what comes from it:

  @SCOPE      the npm packages of that scope
  npm         all other npm packages
  pypi        Python packages
  pypi:LABEL  the Python packages that it has; the rest come from pypi

Its token or password is asked for, or read from stdin. It is stored encrypted, and cannot be read back.`,
		Example: `  slipway registry add @acme https://packages.example.com/npm
  slipway registry add pypi:acme https://packages.example.com/simple --username ci < password.txt
  slipway registry add npm https://mirror.example.com --anonymous`,
		Args: takes(2, 2),
		RunE: c.withAPI(func(ctx context.Context, api *client.Client, args []string) (err error) {
			request.Name, request.URL = args[0], args[1]
			if err := request.Validate(); err != nil {
				return err
			}
			if !anonymous {
				if request.Secret, err = c.askCredential(request); err != nil {
					return err
				}
			}
			added, err := api.AddRegistry(ctx, request)
			if err != nil {
				return err
			}
			return c.print(added, "Added %s. Builds use it from now on.\n", added.Name)
		}),
	}
	cmd.Flags().StringVar(&request.Username, "username", "", "the `user` whose password is given; without it, a token is")
	cmd.Flags().BoolVar(&anonymous, "anonymous", false, "the registry needs no credential")
	cmd.MarkFlagsMutuallyExclusive("username", "anonymous")
	return cmd
}

func (c *cli) askCredential(request client.RegistryRequest) (string, error) {
	secret, err := c.askSecret("the credential for " + request.Name)
	if request.Username == "" { // a pasted token often brings a space
		secret = strings.TrimSpace(secret)
	}
	if err == nil && secret == "" {
		err = errors.New("no token or password was given; if the registry needs none, add --anonymous")
	}
	return secret, err
}

func (c *cli) listRegistries(ctx context.Context, api *client.Client, _ []string) error {
	registries, err := api.Registries(ctx)
	if err != nil {
		return err
	}
	if c.json || len(registries) == 0 {
		return c.print(registries, "The team has no registries of its own; its builds use the host's.\n")
	}
	rows := [][]string{{"NAME", "URL", "CREDENTIAL"}}
	for _, r := range registries {
		credential := "none"
		if r.Authenticated && r.Username != "" {
			credential = "password of " + r.Username
		} else if r.Authenticated {
			credential = "token"
		}
		rows = append(rows, []string{r.Name, r.URL, credential})
	}
	c.out.table(rows)
	return nil
}
