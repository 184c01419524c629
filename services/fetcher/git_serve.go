package fetcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

const gitWorkers = 8

// linkedOwners is the rule for private Git dependencies: whose repositories a deployment's install may read.
func (c *client) linkedOwners(d deployment.Deployment) []string {
	if c.confined != nil {
		return c.confined.team.GitHub
	}
	if owner, _, ok := strings.Cut(d.Origin.FullName, "/"); ok && d.Source.Kind == deployment.GitHub {
		return []string{owner}
	}
	return nil
}

// gitReader reads repositories for builds, so that no token leaves the fetcher.
type gitReader struct {
	*Fetcher
	tokens sync.Map // of *ghinstallation.Transport, by installation and repository
}

// serveGit answers builders until ctx ends.
func (f *Fetcher) serveGit(ctx context.Context) error {
	requests, err := f.cfg.Bus.Conn.QueueSubscribeSync(bus.GitSubject, "fetcher")
	if err != nil {
		return err
	}
	reader := gitReader{Fetcher: f}
	var workers errgroup.Group
	workers.SetLimit(gitWorkers)
	for {
		message, err := requests.NextMsgWithContext(ctx)
		if err != nil {
			return errors.Join(err, requests.Unsubscribe(), workers.Wait())
		}
		workers.Go(func() error {
			reply, err := reader.answer(ctx, message.Data)
			if err != nil {
				reply = bus.GitReply{Error: withoutURL(err).Error(), Passing: ctx.Err() != nil || job.IsSetback(err)}
			}
			data, err := json.Marshal(reply)
			_ = message.Respond(data) // the builder's wait has a limit
			return err
		})
	}
}

var repositoryName = regexp.MustCompile(`^[\w.-]{0,99}[\w-][\w.-]{0,99}$`)

func (g *gitReader) answer(ctx context.Context, data []byte) (bus.GitReply, error) {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeout)
	defer cancel()
	var request bus.GitRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return bus.GitReply{}, err
	}
	d, _, err := g.cfg.Store.Deployments.Get(ctx, request.Deployment)
	if err != nil {
		return bus.GitReply{}, err
	}
	if !g.links.full.hasCredentials() {
		return bus.GitReply{}, nil // no owner's repositories can be lent
	}
	reach, err := g.links.client(ctx, d.Team)
	if err != nil {
		return bus.GitReply{}, err
	}
	owners := reach.linkedOwners(d)
	linked := func(owner string) bool {
		return slices.ContainsFunc(owners, func(o string) bool { return strings.EqualFold(o, owner) })
	}
	switch {
	case request.Repo == "":
		return bus.GitReply{Host: reach.site().Host, Owners: owners, Timeout: g.cfg.Timeout}, nil
	case d.Job != deployment.Build:
		return bus.GitReply{}, errors.New("the deployment is not being built")
	case !linked(request.Owner) || !repositoryName.MatchString(request.Repo):
		return bus.GitReply{}, errors.New("it is not a repository of an owner that the team is linked to")
	}
	repo, err := reach.open(ctx, byName(request.Owner, request.Repo))
	if status(err) == http.StatusNotFound {
		err = errors.New("it does not exist, or slipway may not read it; give the GitHub App or token access to it")
	}
	if err != nil {
		return bus.GitReply{}, err
	}
	token := ""
	owner, _, _ := strings.Cut(repo.GetFullName(), "/") // it may have been transferred
	if linked(owner) {
		if token, err = g.token(ctx, repo); err != nil {
			return bus.GitReply{}, err
		}
	}
	return g.relay(ctx, request, repo.GetFullName(), token)
}

// token is the App's for reading this one repository, or else the personal one.
func (g *gitReader) token(ctx context.Context, repo repository) (string, error) {
	if repo.installation == 0 {
		return g.links.full.Token, nil
	}
	scope := github.InstallationTokenOptions{RepositoryIDs: []int64{repo.GetID()}}
	fresh, err := g.links.full.token(repo.installation, scope, github.InstallationPermissions{Contents: new("read")})
	if err != nil {
		return "", err
	}
	kept, _ := g.tokens.LoadOrStore([2]int64{repo.installation, repo.GetID()}, fresh)
	return kept.(*ghinstallation.Transport).Token(ctx)
}

// relay stores GitHub's answer, which may be far larger than a message.
func (g *gitReader) relay(ctx context.Context, request bus.GitRequest, fullName, token string) (bus.GitReply, error) {
	address := g.links.full.site().String() + fullName + ".git"
	method, to := http.MethodGet, address+"/info/refs?service=git-upload-pack"
	if len(request.Body) > 0 {
		method, to = http.MethodPost, address+"/git-upload-pack"
	}
	req, err := http.NewRequestWithContext(ctx, method, to, bytes.NewReader(request.Body))
	if err != nil {
		return bus.GitReply{}, err
	}
	req.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	if request.Encoding != "" {
		req.Header.Set("Content-Encoding", request.Encoding)
	}
	if request.Protocol != "" {
		req.Header.Set("Git-Protocol", request.Protocol)
	}
	if token != "" {
		req.SetBasicAuth("x-access-token", token)
	}
	resp, err := retrying{g.links.full.pool}.RoundTrip(req) // it follows no redirect
	if err != nil {
		return bus.GitReply{}, fmt.Errorf("GitHub did not serve it: %w", err)
	}
	defer resp.Body.Close()
	blob, err := g.cfg.Store.Uploads.Put(ctx, "git", func(w io.Writer) error {
		size, err := io.Copy(w, io.LimitReader(resp.Body, g.cfg.Quota+1))
		if size > g.cfg.Quota {
			return errors.New("it is larger than a source may be; ask the operator to raise --source-size")
		}
		return err
	})
	return bus.GitReply{Upload: blob.Name, ContentType: resp.Header.Get("Content-Type")}, err
}
