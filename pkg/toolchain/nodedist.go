package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

// OfficialNodeMirror is where Node's makers publish it.
const OfficialNodeMirror = "https://nodejs.org/dist"

const (
	maxNodeListing = 8 << 20
	maxNodeArchive = 256 << 20
)

// nodeRelease is an entry of a mirror's index.json.
type nodeRelease struct {
	Version string
	LTS     any // false, or the line's name
}

var plainVersion = regexp.MustCompile(`^v\d{1,4}\.\d{1,4}\.\d{1,4}$`)

// chooseRelease takes the newest long-term release that fits, or else the newest. It returns "" if none does.
func chooseRelease(all []nodeRelease, constraints []constraint) string {
	all = slices.DeleteFunc(all, func(r nodeRelease) bool {
		c := candidate{Program: Program{Version: strings.TrimPrefix(r.Version, "v")}}
		_, err := semver.StrictNewVersion(c.Version)
		return err != nil || !plainVersion.MatchString(r.Version) || !meetsAll(c, constraints)
	})
	if len(all) == 0 {
		return ""
	}
	slices.SortFunc(all, func(a, b nodeRelease) int { return semver.MustParse(b.Version).Compare(semver.MustParse(a.Version)) })
	longTerm := slices.IndexFunc(all, func(r nodeRelease) bool {
		_, named := r.LTS.(string)
		return named
	})
	return all[max(longTerm, 0)].Version
}

// installNode puts an official build that meets the constraints where the finder looks, and returns all that it then finds.
func (t *Toolchain) installNode(ctx context.Context, constraints []constraint) ([]candidate, error) {
	switch {
	case t.nodeMirror == "":
		return nil, errors.New("--node-mirror is empty")
	case t.dir == "":
		return nil, errors.New("neither HOME nor XDG_CACHE_HOME is set")
	case runtime.GOOS == "windows":
		return nil, errors.New("that is not done on Windows")
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if err := t.installingNode.take(ctx); err != nil {
		return nil, err
	}
	defer t.installingNode.release()
	var listing bytes.Buffer
	if err := t.download(ctx, "index.json", &listing, maxNodeListing); err != nil {
		return nil, err
	}
	var releases []nodeRelease
	if err := json.Unmarshal(listing.Bytes(), &releases); err != nil {
		return nil, fmt.Errorf("%s/index.json is not a list of releases: %w", public(t.nodeMirror), err)
	}
	version := chooseRelease(releases, constraints)
	if version == "" {
		return nil, fmt.Errorf("%s has none that fits", public(t.nodeMirror))
	}
	target := filepath.Join(t.dir, nodeBuild(version))
	if !exists(target) {
		t.log.Info("fetching node", "version", version)
		if err := t.fetchNode(ctx, version, target); err != nil && !exists(target) {
			return nil, err
		}
	}
	all, err := t.node.find(ctx)
	if err == nil && chooseNode(all, constraints).selected == nil {
		err = fmt.Errorf("the build of %s does not run on this host", version)
	}
	return all, err
}

// nodeBuild is the makers' name for this platform's build.
func nodeBuild(version string) string {
	return "node-" + version + "-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
}

// fetchNode gives the folder its name by one rename, so whatever has the name is checked and whole.
func (t *Toolchain) fetchNode(ctx context.Context, version, target string) error {
	scratch, err := t.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	name := nodeBuild(version) + ".tar.gz"
	packed, err := os.Create(filepath.Join(scratch, name))
	if err != nil {
		return err
	}
	defer packed.Close()
	var published bytes.Buffer
	if err := t.download(ctx, version+"/SHASUMS256.txt", &published, maxNodeListing); err != nil {
		return err
	}
	sum := sha256.New()
	if err := t.download(ctx, version+"/"+name, io.MultiWriter(packed, sum), maxNodeArchive); err != nil {
		return err
	}
	fields := strings.Fields(published.String())
	if i := slices.Index(fields, name); i < 1 || fields[i-1] != hex.EncodeToString(sum.Sum(nil)) {
		return fmt.Errorf("%s from %s does not match its published checksum", name, public(t.nodeMirror))
	}
	unpacked := filepath.Join(scratch, "node")
	// Sandboxes run as another user, whatever the umask.
	if err := errors.Join(os.Mkdir(unpacked, 0o755), os.Chmod(unpacked, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(unpacked)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := archive.Extract(ctx, io.NewSectionReader(packed, 0, maxNodeArchive), root, archive.Limits{Bytes: 1 << 30, Files: 50_000}, true); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return os.Rename(unpacked, target)
}

func (t *Toolchain) download(ctx context.Context, file string, to io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.nodeMirror+"/"+file, nil)
	if err != nil {
		return errors.New("--node-mirror is not a URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s/%s answered with status %d", public(t.nodeMirror), file, response.StatusCode)
	}
	n, err := io.Copy(to, io.LimitReader(response.Body, limit+1))
	if n > limit {
		return fmt.Errorf("%s/%s is over %d MiB", public(t.nodeMirror), file, limit>>20)
	}
	return err
}

// nodeOfRelease fetches the Node that a release was built with, for a host that has none of its line.
func (t *Toolchain) nodeOfRelease(ctx context.Context, version string) (Program, error) {
	exactly, err := nodeConstraint(version)
	if err != nil {
		return Program{}, err
	}
	all, err := t.installNode(ctx, []constraint{exactly})
	program, _ := closest(all, "node", version)
	return program, err
}

// NPMOf returns the npm that came with a fetched Node. The host's may be too new to run on it.
func (t *Toolchain) NPMOf(node Program) (Program, bool) {
	path := filepath.Join(filepath.Dir(node.Path), "npm")
	dir, err := filepath.EvalSymlinks(t.dir)
	fetched := err == nil && strings.HasPrefix(path, filepath.Join(dir, "node-v"))
	return Program{Name: "npm", Version: "of Node " + node.Version, Path: path, Dirs: node.Dirs}, fetched && exists(path)
}
