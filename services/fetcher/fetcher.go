// Package fetcher turns a deployment's source into a snapshot and a plan, keeps the heads that
// servers follow, and writes commit statuses. It makes every call to GitHub, and is the only
// service that holds GitHub's credentials.
package fetcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/store"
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
	// PublicURL is the platform's, for the links of commit statuses.
	PublicURL string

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
	return &Fetcher{cfg: cfg, links: links}, err
}

// Run does fetch jobs, follows refs and writes statuses until ctx ends.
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
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (f *Fetcher) fetch(ctx context.Context, j *job.Job) error {
	j.Event(ctx, "started")
	name := fmt.Sprintf("%s-fetch-%d", j.ID, j.Attempt)
	volume, err := f.cfg.Sandbox.Volume(filepath.Join(f.cfg.Dir, "deployments", j.Team, j.Server, name), f.cfg.Quota)
	if err != nil {
		return err
	}
	defer func() {
		if err := volume.Close(); err != nil {
			j.Log.Warn("a workspace was left behind", "workspace", volume.Path, "error", err)
		}
	}()

	top, err := f.extract(ctx, j, workspace{volume.Root, volume.Size, volume.Full})
	if err != nil {
		return err
	}
	tree, err := volume.Root.OpenRoot(top)
	if err != nil {
		return err
	}
	defer tree.Close()
	j.Event(ctx, "extracted", "workspace", volume.Path)

	p, err := detect(tree, j.Deployment)
	if err != nil {
		return err
	}
	j.Plan = &p
	for _, reason := range p.Reasons {
		j.Output.Printf("plan: %s", reason)
	}
	if j.Snapshot.Name != "" {
		return nil
	}
	return publish(ctx, j, tree)
}

// maxDropped keeps a deployment's record small.
const maxDropped = 50

// extract fills the workspace, and returns the folder of it that holds the source.
func (f *Fetcher) extract(ctx context.Context, j *job.Job, w workspace) (top string, err error) {
	switch {
	case j.Snapshot.Name != "":
		return ".", read(ctx, f.cfg.Store.Blobs, j.Snapshot.Name, "snapshot of the source", func(r io.Reader) error {
			return archive.Unpack(ctx, r, w.root, w.limits())
		})
	case j.Source.Kind == deployment.Upload:
		var upload archive.Upload
		err := read(ctx, f.cfg.Store.Uploads, j.Source.Upload, "upload", func(r io.Reader) (err error) {
			upload, err = w.extractUpload(ctx, r)
			return err
		})
		for _, name := range upload.Dropped {
			j.Output.Printf("dropped from the upload: %s", name)
		}
		j.Commit.Time, j.Dropped = time.Now(), upload.Dropped[:min(len(upload.Dropped), maxDropped)]
		return upload.Top, err
	case j.Source.Kind == deployment.GitHub:
		if err := f.fetchGitHub(ctx, &j.Deployment, w); err != nil {
			return "", err
		}
		j.Output.Printf("fetched %s at %.7s: %s", j.Origin.FullName, j.Commit.SHA, j.Commit.Message)
		if j.LeftOut != "" {
			j.Output.Printf("the source lacks %s", j.LeftOut)
		}
		return ".", nil
	case j.Source.Published():
		return ".", w.depend(j.Source)
	}
	return "", unknownKind(j.Source)
}

// fetchGitHub refuses a name that has passed to another repository since the server last used it.
func (f *Fetcher) fetchGitHub(ctx context.Context, d *deployment.Deployment, w workspace) error {
	server, _, err := f.cfg.Store.Servers.Get(ctx, d.Server)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	github, err := f.links.client(ctx, d.Team)
	if err != nil {
		return err
	}
	err = github.fetch(ctx, d, w, f.cfg.Timeout)
	if known, found := server.Origin.ID, d.Origin; known != 0 && found.ID != 0 && found.ID != known {
		d.Origin, d.Commit = deployment.Origin{}, deployment.Commit{} // or the server would follow it
		return &deployment.Failure{
			Cause: fmt.Sprintf("%s is now another repository than the one that %s came from, and would inherit its secrets and data", found.FullName, d.Name),
			Next:  fmt.Sprintf("if yours was renamed, run slipway redeploy %s; if you mean the new one, add --replace, or choose another --name", d.Name),
		}
	}
	return err
}

func read(ctx context.Context, blobs store.Blobs, name, what string, use func(io.Reader) error) error {
	err := store.ErrNotFound
	if name != "" {
		err = blobs.Get(ctx, name, use)
	}
	if errors.Is(err, store.ErrNotFound) {
		return &deployment.Failure{Cause: "the " + what + " is no longer stored", Next: "deploy the source again"}
	}
	return err
}

func publish(ctx context.Context, j *job.Job, tree *os.Root) (err error) {
	var size int64
	j.Snapshot, err = j.Put(ctx, func(w io.Writer) (err error) {
		size, err = archive.Pack(ctx, w, tree, nil)
		return err
	})
	if err == nil {
		j.Output.Printf("stored %s of source", humanize.IBytes(uint64(size)))
	}
	return err
}

func unknownKind(source deployment.Source) error {
	return &deployment.Failure{Cause: fmt.Sprintf("a source cannot be of the kind %q", source.Kind), Next: "give a GitHub repository, a folder, an archive or a package"}
}
