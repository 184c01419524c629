package main

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/services/builder"
	"github.com/slipway-mcp/slipway/services/control"
	"github.com/slipway-mcp/slipway/services/fetcher"
	"github.com/slipway-mcp/slipway/services/gateway"
	"github.com/slipway-mcp/slipway/services/spawner"
	"github.com/slipway-mcp/slipway/services/webhook"
)

// openers has every service, by name.
func (n *node) openers() map[bus.Service]opener {
	return map[bus.Service]opener{
		bus.Control: n.openControl,
		bus.Webhook: n.openWebhook,
		bus.Fetcher: n.openFetcher,
		bus.Builder: n.openBuilder,
		bus.Spawner: n.openSpawner,
		bus.Gateway: n.openGateway,
	}
}

// openControl also leaves the operator's token in client.json. A token that is there already stays good.
func (n *node) openControl(ctx context.Context, p job.Platform) (service, error) {
	provider, err := n.provider()
	if err != nil {
		return service{}, err
	}
	signIn, err := access.LoadSignIn(ctx, p.Store, provider, n.keyFile(bus.Control))
	if err != nil {
		return service{}, err
	}
	agents, err := n.agents(os.Getenv)
	if err != nil {
		return service{}, err
	}
	dashboard, err := n.dashboardAddress()
	if err != nil {
		return service{}, err
	}
	cfg := control.Config{Platform: p, Agents: agents, SignIn: signIn, PublicURL: n.publicURL, DashboardURL: dashboard}
	if n.credentials != "" {
		cfg.KeyFile = n.keyFile(bus.Control)
	}
	c, err := control.New(cfg)
	if err != nil {
		return service{}, err
	}
	known, _ := readLogin(n.data) // a file that is lost or spoilt is replaced
	token, err := c.Bootstrap(ctx, known.Token)
	if err != nil {
		return service{}, err
	}
	routes := map[string]http.Handler{"/api/": mounted{c.Handler(), c.Patterns()}, "GET /metrics": c.ForOperators(n.metrics.Handler())}
	maps.Copy(routes, c.AgentRoutes())
	if err := n.addDashboard(routes, c, dashboard); err != nil {
		return service{}, err
	}
	if err := (login{URL: n.url, Token: token}).save(n.data); err != nil {
		return service{}, err
	}
	return service{run: c.Run, routes: routes, drain: c.Drain}, nil
}

func (n *node) openWebhook(_ context.Context, p job.Platform) (service, error) {
	g, err := readGitHub(n.keys(bus.Webhook), os.Getenv)
	if err != nil {
		return service{}, err
	}
	h := webhook.New(webhook.Config{Platform: p, Secret: g.webhookSecret})
	return service{run: h.Run, routes: map[string]http.Handler{"POST " + webhookPath: h}}, nil
}

func (n *node) openFetcher(_ context.Context, p job.Platform) (service, error) {
	g, err := readGitHub(n.keys(bus.Fetcher), os.Getenv)
	if err != nil {
		return service{}, err
	}
	cfg := n.fetch
	cfg.Platform = p
	cfg.Sandbox = n.host
	cfg.Dir = n.data
	cfg.GitHub = g.GitHub
	cfg.DashboardURL = n.linkedDashboard()
	f, err := fetcher.New(cfg)
	return service{run: f.Run}, err
}

func (n *node) openBuilder(ctx context.Context, p job.Platform) (_ service, err error) {
	cfg := n.build
	cfg.Platform = p
	cfg.Host = n.host
	cfg.Toolchain = n.toolchain
	cfg.Dir = filepath.Join(n.data, "builds")
	cfg.Quota = n.run.Release
	cfg.Key, err = access.LoadRegistriesKey(ctx, p.Store, n.keyFile(bus.Builder))
	return service{run: builder.New(cfg).Run}, err
}

func (n *node) openSpawner(ctx context.Context, p job.Platform) (service, error) {
	s, err := spawner.New(ctx, spawner.Config{
		Platform: p, Sandbox: n.host, Toolchain: n.toolchain, Dir: n.data, KeyFile: n.keyFile(bus.Spawner), Limits: n.run,
		Alone: p.Bus.Conn.Opts.InProcessServer != nil, // the embedded NATS opens no port
	})
	return service{run: s.Run}, err
}

func (n *node) openGateway(_ context.Context, p job.Platform) (service, error) {
	provider, err := n.provider()
	if err != nil {
		return service{}, err
	}
	g, err := gateway.New(gateway.Config{Platform: p, Provider: provider, PublicURL: n.publicURL, Origins: n.origins})
	if err != nil {
		return service{}, err
	}
	routes := g.MetadataRoutes()
	routes["/t/"] = mounted{g.Handler(), g.Patterns()}
	return service{run: g.Run, routes: routes, drain: g.Drain}, nil
}
