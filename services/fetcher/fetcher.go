// Package fetcher turns a deployment's source into a snapshot and a plan, keeps the heads that
// servers follow, and writes commit statuses. It makes every call to GitHub, and is the only
// service that holds GitHub's credentials.
//
// A push arrives as a hint (follow.go), which has a track (track.go) ask GitHub for the head and
// store it (head.go). Control then opens a deployment, whose fetch job (fetch.go) downloads the
// commit (download.go), plans it and stores the snapshot that a builder starts from.
package fetcher

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

const (
	defaultWorkers = 4
	defaultTimeout = 60 * time.Second
	defaultPoll    = 15 * time.Second
	defaultQuota   = 300 << 20
)

// Config is what a fetcher needs. Zero numbers take the defaults.
type Config struct {
	job.Platform
	Sandbox *sandbox.Host
	Dir     string // the data folder
	GitHub  GitHub
	// DashboardURL, if any, is for the links of commit statuses.
	DashboardURL string

	Workers int           // fetches at once: 4
	Timeout time.Duration // for resolving and downloading: 60 s
	Quota   int64         // of an extracted source: 300 MiB
	// PollInterval is the least time between two polls of a ref: 15 s.
	PollInterval time.Duration
}

// Fetcher is the service.
type Fetcher struct {
	cfg   Config
	links *links
}

// WithDefaults fills in the numbers that are zero.
func (cfg Config) WithDefaults() Config {
	cfg.Workers = cmp.Or(cfg.Workers, defaultWorkers)
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	cfg.Quota = cmp.Or(cfg.Quota, defaultQuota)
	cfg.PollInterval = cmp.Or(cfg.PollInterval, defaultPoll)
	return cfg
}

// New checks the GitHub settings, without calling GitHub.
func New(cfg Config) (*Fetcher, error) {
	cfg = cfg.WithDefaults()
	github, err := newClient(cfg.GitHub)
	if err != nil {
		return nil, err
	}
	links, err := newLinks(cfg.Store, github)
	if err != nil {
		return nil, err
	}
	return &Fetcher{cfg: cfg, links: links}, nil
}

// Run does fetch jobs, follows refs, writes statuses and answers other services until ctx ends.
func (f *Fetcher) Run(ctx context.Context) error {
	defer f.links.full.close()
	defer f.links.public.close()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return f.links.teams.Run(running) })
	group.Go(func() error { return f.cfg.Work(running, deployment.Fetch, f.cfg.Workers, f.fetch) })
	group.Go(func() error { return f.follow(running) })
	group.Go(func() error { return f.report(running) })
	group.Go(func() error { return f.serveGit(running) })
	group.Go(func() error { return f.servePlans(running) })
	err := group.Wait()
	if ctx.Err() != nil {
		return nil // it was asked to stop
	}
	return err
}
