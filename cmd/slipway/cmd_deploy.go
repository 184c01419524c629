package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func (c *cli) deployCommand() *cobra.Command {
	var (
		request        client.DeployRequest
		source         sourceFlags
		env, headers   []string
		envFile        string
		shared, noWait bool
	)
	cmd := &cobra.Command{
		Use:   "deploy SOURCE [flags] [-- ARG...]",
		Short: "Build a server and make it live",
		Long: `Build a server and make it live. It exits 0 only if the server went live.
Deploying to a name that exists updates that server, and keeps the settings not given.

` + sourceHelp,
		Example: `  slipway deploy owner/repo
  slipway deploy . --name weather --env API_KEY="$API_KEY"
  slipway deploy owner/repo --ref v2 --dir packages/files -- --read-only
  slipway deploy npm:@modelcontextprotocol/server-filesystem -- /data
  slipway deploy https://mcp.example.com/mcp --header "Authorization: Bearer $TOKEN"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, request.Args = args[:dash], args[dash:]
			}
			return takes(1, 1)(cmd, args)
		},
	}
	cmd.RunE = c.withAPI(func(ctx context.Context, api *client.Client, args []string) (err error) {
		if request.Source, err = source.parse(args[0]); err != nil {
			return err
		}
		if request.Env, err = readEnv(envFile, env); err != nil {
			return err
		}
		if err := addHeaders(&request, headers); err != nil {
			return err
		}
		if cmd.Flags().Changed("shared") {
			request.Shared = &shared
		}
		server, err := openDeployment(ctx, api, request, c.commentary())
		if err != nil {
			return err
		}
		return c.conclude(ctx, api, server, noWait)
	})
	flags := cmd.Flags()
	source.add(flags)
	flags.StringVar(&request.Name, "name", "", "the server's name (default: the last part of --dir, or of the source)")
	flags.StringArrayVar(&env, "env", nil, "a variable for the server, as `NAME=value`; stored encrypted; repeatable")
	flags.StringVar(&envFile, "env-file", "", "a `file` of NAME=value lines, in which $ is not expanded")
	flags.StringArrayVar(&headers, "header", nil, "a header for a remote server, as `'Name: value'`; stored encrypted; repeatable")
	flags.StringSliceVar(&request.Egress, "egress", nil, "where it may connect from its first start, as for slipway egress set: a `RULE`, or none; repeatable")
	flags.BoolVar(&shared, "shared", false, "run one instance for everyone, not one for each member")
	flags.BoolVar(&request.Replace, "replace", false, "let a different source take over the name, its secrets and its data")
	flags.BoolVar(&request.RestoreData, "restore-data", false, "bring back the /data of the removed server of this name")
	flags.StringVar((*string)(&request.AutoDeploy), "auto-deploy", "", "the `mode`: push, checks or off (default: push, for a repository of your own)")
	addNoWait(cmd, &noWait)
	return cmd
}

func addHeaders(request *client.DeployRequest, headers []string) error {
	switch remote := request.Source.Kind == deployment.Remote; {
	case remote && len(request.Env) > 0:
		return errors.New("a remote server has no environment; give it headers with --header")
	case !remote && len(headers) > 0:
		return errors.New("--header is for the URL of a remote server; give other servers variables with --env")
	}
	for _, header := range headers {
		name, value, err := deployment.ParseHeader(header)
		if err != nil {
			return err
		}
		request.Env[name] = value
	}
	return nil
}

// openDeployment uploads the source if it is on this machine, and queues its deployment.
func openDeployment(ctx context.Context, api *client.Client, request client.DeployRequest, show console) (server client.Server, err error) {
	if request.Source.Kind == deployment.Upload {
		if request.Source.Upload, err = upload(ctx, api, request.Source.Path, show); err != nil {
			return server, err
		}
	}
	if server, err = api.Deploy(ctx, request); err != nil {
		return server, err
	}
	show.printf("Deploying %s from %s\n", server.Name, server.Source)
	return server, nil
}

func upload(ctx context.Context, api *client.Client, path string, show console) (name string, err error) {
	stored, dropped, err := api.UploadPath(ctx, path)
	if len(dropped) > 0 {
		show.printf("Left out, as they may hold secrets: %s\n", strings.Join(dropped, ", "))
	}
	return stored.Name, err
}
