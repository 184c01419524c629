package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// maxDropped keeps a deployment's record small.
const maxDropped = 50

// fetch is the job: it extracts a deployment's source, plans it, and stores it as a snapshot.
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
	if j.Snapshot.Name != "" { // the tree came from it
		return nil
	}
	return publish(ctx, j, tree)
}

// extract fills the workspace, and returns the folder of it that holds the source.
func (f *Fetcher) extract(ctx context.Context, j *job.Job, w workspace) (top string, err error) {
	switch {
	case j.Snapshot.Name != "":
		return ".", f.extractSnapshot(ctx, j.Snapshot, w)
	case j.Source.Kind == deployment.Upload:
		upload, err := f.extractUpload(ctx, j.Source, w)
		for _, name := range upload.Dropped {
			j.Output.Printf("dropped from the upload: %s", name)
		}
		j.Dropped = upload.Dropped[:min(len(upload.Dropped), maxDropped)]
		j.Commit.Time = time.Now()
		return upload.Top, err
	case j.Source.Kind == deployment.GitHub:
		if err := f.extractSameRepository(ctx, &j.Deployment, w); err != nil {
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

func (f *Fetcher) extractSnapshot(ctx context.Context, snapshot deployment.Blob, w workspace) error {
	return readBlob(ctx, f.cfg.Store.Blobs, snapshot.Name, "snapshot of the source", func(r io.Reader) error {
		return archive.Unpack(ctx, r, w.root, w.limits())
	})
}

func (f *Fetcher) extractUpload(ctx context.Context, source deployment.Source, w workspace) (archive.Upload, error) {
	var upload archive.Upload
	err := readBlob(ctx, f.cfg.Store.Uploads, source.Upload, "upload", func(r io.Reader) (err error) {
		upload, err = w.extractUpload(ctx, r)
		return err
	})
	return upload, err
}

// extractRepository reads GitHub with the credentials that the deployment's team may use.
func (f *Fetcher) extractRepository(ctx context.Context, d *deployment.Deployment, w workspace) error {
	github, err := f.links.client(ctx, d.Team)
	if err != nil {
		return err
	}
	return github.fetch(ctx, d, w, f.cfg.Timeout)
}

// extractSameRepository refuses a name that has passed to another repository since the server last used it.
func (f *Fetcher) extractSameRepository(ctx context.Context, d *deployment.Deployment, w workspace) error {
	server, _, err := f.cfg.Store.Servers.Get(ctx, d.Server)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	err = f.extractRepository(ctx, d, w)
	known, found := server.Origin, d.Origin
	if known.ID == 0 || found.ID == 0 || found.ID == known.ID {
		return err
	}
	d.Origin, d.Commit = deployment.Origin{}, deployment.Commit{} // or the server would follow it
	return &deployment.Failure{
		Cause: fmt.Sprintf("%s is now another repository than the one that %s came from, and would inherit its secrets and data", found.FullName, d.Name),
		Next:  fmt.Sprintf("if yours was renamed, run slipway redeploy %s; if you mean the new one, add --replace, or choose another --name", d.Name),
	}
}

func readBlob(ctx context.Context, blobs store.Blobs, name, what string, use func(io.Reader) error) error {
	gone := &deployment.Failure{Cause: "the " + what + " is no longer stored", Next: "deploy the source again"}
	if name == "" {
		return gone
	}
	err := blobs.Get(ctx, name, use)
	if errors.Is(err, store.ErrNotFound) {
		return gone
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
