package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func addNoWait(cmd *cobra.Command, noWait *bool) {
	cmd.Flags().BoolVar(noWait, "no-wait", false, "return once the deployment is queued")
}

// conclude shows a deployment that was just opened, to its end unless noWait.
func (c *cli) conclude(ctx context.Context, api *client.Client, server client.Server, noWait bool) error {
	if noWait {
		return c.print(server, "Follow it with: slipway logs %s --build -f\n", server.Name)
	}
	// So that Ctrl-C says that it ends only the waiting.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	show := c.commentary()
	server, err := awaitDeployment(ctx, api, server, newProgress(show, show.width() > 0))
	if err != nil {
		return err
	}
	if err := outcome(server.Deployment); err != nil {
		if pending := describePending(server); pending != "" {
			err = fmt.Errorf("%w\nPending: %s", err, pending)
		}
		return errors.Join(err, c.print(server, ""))
	}
	text := liveLine(server) + "\n"
	if changes := server.Deployment.Changes.String(); changes != "" {
		text = "Tools: " + changes + "\n" + text
	}
	if server.Deployment.Trigger == deployment.ByDeploy {
		text += "Get a client's configuration with: slipway connect " + server.Name + "\n"
	}
	return c.print(server, "%s", text)
}

// awaitDeployment returns the server as it is once its deployment has ended, with that deployment.
func awaitDeployment(ctx context.Context, api *client.Client, server client.Server, p *progress) (client.Server, error) {
	ended, err := api.Follow(ctx, server.Name, server.Deployment.ID, p.show)
	p.close()
	if err != nil {
		return server, fmt.Errorf("%w\nThe deployment may go on; see slipway status %s", cmp.Or(context.Cause(ctx), err), server.Name)
	}
	now, err := api.Status(ctx, server.Name)
	switch {
	case err == nil:
		server = now
	case ended.State == deployment.Live: // a failure can be reported even of a server that has gone
		return server, err
	}
	server.Deployment = ended
	return server, nil
}

// awaitQuietly returns a deployment once it has ended, and shows nothing meanwhile.
func awaitQuietly(ctx context.Context, api *client.Client, server client.Server) (client.Deployment, error) {
	return api.Follow(ctx, server.Name, server.Deployment.ID, func(client.Event) error { return nil })
}

// outcome explains a deployment that ended without going live.
func outcome(d client.Deployment) error {
	switch {
	case d.State == deployment.Live:
		return nil
	case d.Error == nil:
		return fmt.Errorf("this deployment of %s was %s; see slipway status %[1]s", d.Server, d.State)
	}
	text := fmt.Sprintf("%s failed while %s: %s", d.Server, d.Error.Phase, d.Error.Cause)
	for _, step := range nextSteps(d) {
		text += "\n" + step[0] + ": " + step[1]
	}
	return errors.New(text)
}

// nextSteps are the titled ways on from a failed deployment.
func nextSteps(d client.Deployment) (steps [][]string) {
	if d.Undone {
		steps = append(steps, []string{"Settings", "the change was not kept, and the server runs as before"})
	}
	if d.Error.Next != "" {
		steps = append(steps, []string{"Next", d.Error.Next})
	}
	if d.Error.Phase != deployment.Fetching {
		steps = append(steps, []string{"Output", "slipway logs " + d.Server + " --build"})
	}
	if d.Workspace != "" {
		steps = append(steps, []string{"Workspace", d.Workspace})
	}
	return steps
}

func liveLine(server client.Server) string {
	return fmt.Sprintf("%s is live at %s", server.Name, server.URL)
}
