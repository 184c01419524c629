package dashboard

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const recentDeployments = 5

func overviewTab(v *visit, s client.Server) (templ.Component, error) {
	deployments, err := v.api.Deployments(v.ctx, s.Name)
	if err != nil {
		return nil, err
	}
	calls, err := v.api.Calls(v.ctx, s.Name)
	commit := deployment.Commit{SHA: s.Commit}
	if i := slices.IndexFunc(deployments, func(d client.Deployment) bool { return d.Commit.SHA == s.Commit }); i >= 0 {
		commit = deployments[i].Commit
	}
	// Those that need someone come first, whichever page the rest fill.
	slices.SortStableFunc(s.Instances, func(a, b client.Instance) int { return urgency(b) - urgency(a) })
	return serverOverview(v, s, commit, deployments[:min(len(deployments), recentDeployments)], calls), err
}

func urgency(i client.Instance) int {
	return slices.Index([]deployment.InstanceState{deployment.Crashed, deployment.Stranded}, i.State)
}

func changeServer(change func(*client.Client, context.Context, string) (client.Server, error), done string) action {
	return func(v *visit) (to, flash string, err error) {
		_, err = change(v.api, v.ctx, v.path("server"))
		return v.serverPath(""), done, err
	}
}

func discardStrandedData(v *visit) (to, flash string, err error) {
	_, err = v.api.DiscardData(v.ctx, v.path("server"), v.query("member"))
	return v.serverPath(""), "Discarded. The next call starts it with an empty /data.", err
}

func removeServer(v *visit) (to, flash string, err error) {
	name, purge := v.path("server"), v.input("purge") != ""
	flash = "Removed " + name + ". For seven days, slipway deploy with --restore-data brings its data back."
	if purge {
		flash = "Removed " + name + " and its data."
	}
	return teamURL(v.team), flash, v.api.Remove(v.ctx, name, purge)
}
