package builder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	// gitOrigin exists only for a sandbox that installs.
	gitOrigin = "http://git.slipway.internal/"
	// gitRequests is how many of one build's requests the fetchers have at once.
	gitRequests   = 4
	ownersTimeout = 10 * time.Second
)

// lendGit has git read the linked owners' repositories through a fetcher, however their URLs are spelt.
func (b *build) lendGit(ctx context.Context) error {
	if b.job.Source.Kind != deployment.GitHub {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ownersTimeout)
	defer cancel()
	links, err := b.askFetcher(ctx, bus.GitRequest{})
	if err != nil {
		b.job.Output.Printf("private Git dependencies cannot be read: %v", err)
	}
	if len(links.Owners) == 0 {
		return nil
	}
	b.network.env = append(b.network.env, gitEnv(links.Host, links.Owners)...)
	slots := make(chan struct{}, gitRequests)
	serve := func(w http.ResponseWriter, r *http.Request) {
		slots <- struct{}{}
		defer func() { <-slots }()
		// The slack is for a request that waits for its turn. Only a fetcher that has died takes longer.
		ctx, cancel := context.WithTimeout(r.Context(), links.Timeout+ownersTimeout)
		defer cancel()
		if err := b.serveGit(w, r.WithContext(ctx)); err != nil {
			b.job.Output.Printf("cannot read the Git dependency %.100q: %v", r.PathValue("owner")+"/"+r.PathValue("repo"), err)
			http.Error(w, err.Error(), http.StatusNotFound)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{owner}/{repo}/info/refs", serve)
	mux.HandleFunc("POST /{owner}/{repo}/git-upload-pack", serve)
	return b.network.front.Handle(gitOrigin, mux)
}

func gitEnv(host string, owners []string) (env []string) {
	count := 0
	for _, owner := range owners {
		for _, spelt := range slices.Compact([]string{owner, strings.ToLower(owner)}) {
			for _, form := range []string{"https://%s/%s/", "https://git@%s/%s/", "ssh://git@%s/%s/", "git@%s:%s/", "git://%s/%s/"} {
				env = append(env,
					fmt.Sprintf("GIT_CONFIG_KEY_%d=url.%s%s/.insteadOf", count, gitOrigin, owner),
					fmt.Sprintf("GIT_CONFIG_VALUE_%d="+form, count, host, spelt))
				count++
			}
		}
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}

func (b *build) serveGit(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodPost && r.URL.Query().Get("service") != "git-upload-pack" {
		return errors.New("a build may only fetch")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, bus.MaxGitRequest))
	if err != nil {
		return err
	}
	reply, err := b.askFetcher(r.Context(), bus.GitRequest{
		Owner: r.PathValue("owner"), Repo: strings.TrimSuffix(r.PathValue("repo"), ".git"),
		Protocol: r.Header.Get("Git-Protocol"), Encoding: r.Header.Get("Content-Encoding"), Body: body,
	})
	if err != nil {
		return err
	}
	uploads := b.cfg.Store.Uploads
	defer func() { _ = uploads.Delete(context.WithoutCancel(r.Context()), reply.Upload) }() // or it expires
	w.Header().Set("Content-Type", reply.ContentType)
	return uploads.Get(r.Context(), reply.Upload, func(from io.Reader) error {
		_, err := io.Copy(w, from)
		return err
	})
}

func (b *build) askFetcher(ctx context.Context, request bus.GitRequest) (reply bus.GitReply, err error) {
	request.Deployment = b.network.deployment
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	message, err := b.cfg.Bus.Conn.RequestWithContext(ctx, bus.GitSubject, data)
	if err != nil {
		if !errors.Is(err, context.Canceled) { // as it is when git hangs up
			b.network.fetcherLost.Store(true)
		}
		return reply, fmt.Errorf("no fetcher answered: %w", err)
	}
	if err = json.Unmarshal(message.Data, &reply); err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if reply.Passing {
		b.network.fetcherLost.Store(true)
	}
	return reply, err
}
