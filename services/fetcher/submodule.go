package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// maxSubmodules bounds the downloads of one source, nested ones included.
const maxSubmodules = 16

var submodulePath = regexp.MustCompile(`(?im)^\s*path\s*=\s*"?(.*?)"?\s*$`)

// submodules fills the folders that a tarball leaves empty. One that cannot be had is only named, as few servers need theirs.
type submodules struct {
	*client
	workspace
	tried   int
	missing []string
}

// fill fetches the submodules of the commit that lies in dir. Its only errors are those that may pass.
func (s *submodules) fill(ctx context.Context, id int64, sha, dir string) error {
	text, _ := project.Read(s.root.FS(), path.Join(dir, ".gitmodules"), project.MaxManifest)
	for _, match := range submodulePath.FindAllSubmatch(text, -1) {
		name := path.Clean(string(match[1]))
		target := path.Join(dir, name)
		if !fs.ValidPath(name) || !s.isEmpty(target) {
			continue
		}
		s.tried++
		if s.tried > maxSubmodules {
			s.missing = append(s.missing, fmt.Sprintf("the submodules from %s on (only %d are fetched)", shorten(target, maxMessage), maxSubmodules))
			return nil
		}
		err := s.with(ctx, id, func(parent repository) error { return s.fetchOne(ctx, parent, sha, name, target) })
		if err == nil {
			continue
		}
		reason := "GitHub refused: " + err.Error()
		if known, ok := errors.AsType[*deployment.Failure](err); ok && !known.Passing {
			reason = known.Cause
		} else if !denied(err) {
			return err
		}
		s.missing = append(s.missing, shorten(fmt.Sprintf("the submodule %s (%s)", target, reason), 2*maxMessage))
	}
	return nil
}

func (s *submodules) isEmpty(dir string) bool {
	entries, err := fs.ReadDir(s.root.FS(), dir)
	return err == nil && len(entries) == 0 && project.IsPlainDir(s.root.FS(), dir)
}

func (s *submodules) fetchOne(ctx context.Context, parent repository, sha, name, target string) error {
	var link struct {
		SHA string
		URL string `json:"submodule_git_url"`
	}
	if _, err := get(ctx, parent.contents, parent.path("contents", name)+"?ref="+sha, &link); err != nil {
		return err
	}
	source, ok := s.locate(parent, link.URL)
	if !ok || !hash.MatchString(link.SHA) {
		return &deployment.Failure{Cause: "it is not on this GitHub"}
	}
	repo, err := s.open(ctx, byName(source.Owner, source.Repo))
	if err != nil {
		return err
	}
	// Otherwise anyone's repository could have the operator's credentials hand it private code.
	if repo.GetPrivate() && (!parent.GetPrivate() || repo.GetOwner().GetLogin() != parent.GetOwner().GetLogin()) {
		return &deployment.Failure{Cause: "a private one is fetched only for a private repository of the same owner"}
	}
	if err := s.extractAt(ctx, repo, link.SHA, target); err != nil {
		return errors.Join(err, s.root.RemoveAll(target))
	}
	return s.fill(ctx, repo.GetID(), link.SHA, target)
}

// locate reads a submodule's URL, which may be relative to its parent's.
func (s *submodules) locate(parent repository, address string) (deployment.Source, bool) {
	if strings.HasPrefix(address, "../") {
		address = "github:" + path.Join(parent.GetFullName(), address)
	} else if site, err := url.Parse(parent.GetHTMLURL()); err == nil && site.Host != "" && site.Host != "github.com" {
		if !strings.Contains(address, site.Host) {
			return deployment.Source{}, false
		}
		address = strings.Replace(address, site.Host, "github.com", 1)
	}
	source, err := deployment.ParseSource(address)
	return source, err == nil && source.Kind == deployment.GitHub
}

func (s *submodules) extractAt(ctx context.Context, repo repository, sha, target string) error {
	body, err := s.tarball(ctx, repo, sha)
	if err != nil {
		return err
	}
	defer body.Close()
	dst, err := s.root.OpenRoot(target)
	if err != nil {
		return err
	}
	defer dst.Close()
	return s.workspace.explain(archive.Extract(ctx, download{body}, dst, s.left(), true), deployment.GitHub)
}
