package fetcher_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

func samePlan(t *testing.T, what string, got deployment.Plan, want *deployment.Plan) {
	t.Helper()
	if got, want := string(must(json.Marshal(got))), string(must(json.Marshal(want))); got != want {
		t.Errorf("%s gives\n%s\nand the deploy\n%s", what, got, want)
	}
}

func TestPlanAndASnapshotGiveWhatTheDeployGave(t *testing.T) {
	r := newRig(t)
	for _, example := range []string{"hello", "python-legacy", "python-package", "python-script"} {
		folder := filepath.Join("..", "..", "examples", example)
		must(r.github.CreateFromFolder("acme/"+example, folder, githubtest.Options{}))
		remote := deployment.Source{Kind: deployment.GitHub, Owner: "acme", Repo: example}
		fetched := r.fetches(remote)
		samePlan(t, "the repository "+example, must(fetcher.Plan(t.Context(), r.GitHub, remote)), fetched.Plan)

		bundle := func(w io.Writer) error {
			_, err := archive.Bundle(t.Context(), w, folder)
			return err
		}
		uploaded := r.fetches(r.upload(bundle))
		file := must(os.Create(filepath.Join(t.TempDir(), example+".tar.gz")))
		check(bundle(file))
		check(file.Close())
		for _, local := range []string{folder, file.Name()} {
			samePlan(t, local, must(fetcher.Plan(t.Context(), fetcher.GitHub{}, deployment.Source{Kind: deployment.Upload, Path: local})), uploaded.Plan)
		}

		calls := r.github.Count("")
		check(r.Store.Uploads.Delete(t.Context(), uploaded.Source.Upload))
		for _, d := range []deployment.Deployment{fetched, uploaded} {
			again := r.do(deployment.Deployment{Source: d.Source, Commit: d.Commit, Snapshot: d.Snapshot})
			if again.Error != nil || again.Snapshot != d.Snapshot || r.github.Count("") != calls {
				t.Fatalf("from a snapshot: %v, with the snapshot %+v and %d more calls", again.Error, again.Snapshot, r.github.Count("")-calls)
			}
			samePlan(t, "the snapshot of "+example, *again.Plan, d.Plan)
		}
	}
}

func TestAnUploadLosesItsTopFolderAndItsSecretsAndSaysSo(t *testing.T) {
	r := newRig(t)
	files := server("", "uploaded")
	files[".env"] = "KEY=1"
	repo := must(r.github.Create("acme/tools", files, githubtest.Options{}))
	d := r.fetches(r.upload(func(w io.Writer) error {
		_, err := w.Write(must(repo.Tarball(must(repo.Head("main")))))
		return err
	}))
	tree := r.snapshot(d)
	if _, err := tree.Stat(".env"); err == nil || string(must(tree.ReadFile("index.js"))) != "uploaded" {
		t.Error("the snapshot is not the upload without its .env")
	}
	contains(t, storetest.Log(t, r.Platform, bus.BuildLog(d.Server, d.ID)), "dropped from the upload: .env")
}

func TestPlanNamesAMissingPathAndLeavesNoFiles(t *testing.T) {
	missing, temp := filepath.Join(t.TempDir(), "missing"), t.TempDir()
	t.Setenv("TMPDIR", temp)
	if _, err := fetcher.Plan(t.Context(), fetcher.GitHub{}, deployment.Source{Kind: deployment.Upload, Path: missing}); err == nil {
		t.Error("a missing path has a plan")
	} else {
		contains(t, err.Error(), "no folder or archive at "+missing)
	}
	must(fetcher.Plan(t.Context(), fetcher.GitHub{}, deployment.Source{Kind: deployment.Upload, Path: "../../examples/hello"}))
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("%v was left", left)
	}
}
