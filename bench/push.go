package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func pushRows() []row {
	return []row{
		followedRow("push/build", target{atMost, 1.15}, typescript(), (*followed).push),
		followedRow("push/build-cold", target{kind: atMost}, typescript(), (*followed).pushAfterAnother),
		followedRow("push/no-build", target{atMost, 1.5}, javascript(), (*followed).push),
		followedRow("rollback", target{atMost, 1.15}, javascript(), (*followed).rollBack),
	}
}

// followed is a platform that serves an example from a repository, and deploys its pushes.
type followed struct {
	*platform
	repo       *githubtest.Repo
	file, code string
	greetings  []string // of each release, from the first
	live       int      // the release
}

func followedRow(name string, t target, e example, sample func(*followed, *stage) (float64, error)) row {
	return row{name, "seconds", t, func(s *stage) ([]contender, error) {
		_, app, err := e.installed(s)
		if err != nil {
			return nil, err
		}
		f, err := follow(s, e)
		if err != nil {
			return nil, err
		}
		return []contender{{"slipway", func(s *stage) (float64, error) { return sample(f, s) }}, e.baseline(app)}, nil
	}}
}

func follow(s *stage, e example) (*followed, error) {
	github, err := githubtest.New()
	if err != nil {
		return nil, err
	}
	s.cleanup(github.Close)
	folder := filepath.Join("examples", e.folder)
	code, err := os.ReadFile(filepath.Join(folder, e.code))
	if err != nil {
		return nil, err
	}
	f := &followed{file: e.code, code: string(code), greetings: []string{"Hello"}, live: 1}
	if f.repo, err = github.CreateFromFolder("bench/"+serverName, folder, githubtest.Options{Installed: true}); err != nil {
		return nil, err
	}
	if f.platform, err = startPlatform(s, github.AppEnv()...); err != nil {
		return nil, err
	}
	if _, err := f.cli(s, "deploy", "bench/"+serverName); err != nil {
		return nil, err
	}
	// A rollback needs a second release.
	_, err = f.push(s)
	return f, err
}

// push times a commit that changes only code, from its webhook until it is live.
func (f *followed) push(s *stage) (float64, error) {
	greeting := fmt.Sprint("Hello ", len(f.greetings))
	sha, err := f.repo.Commit("main", greeting, map[string]string{f.file: strings.ReplaceAll(f.code, "Hello,", greeting+",")})
	if err != nil {
		return 0, err
	}
	if _, err := f.repo.Tarball(sha); err != nil {
		return 0, err
	}
	f.greetings = append(f.greetings, greeting)
	f.live = len(f.greetings)
	delivery := f.repo.Push("main")
	return f.untilLive(s, func() (server slipway.Server, err error) {
		if err := delivery.Send(s.ctx, f.url); err != nil {
			return server, err
		}
		opened := f.await(s.ctx, "deploying the push", 5*time.Millisecond, func() bool {
			server, err = f.api.Status(s.ctx, serverName)
			return err != nil || server.Deployment.Number == f.live
		})
		return server, cmp.Or(opened, err)
	})
}

// pushAfterAnother first updates another server, whose dependencies then take this one's place in the builder's memory.
func (f *followed) pushAfterAnother(s *stage) (float64, error) {
	_, err := f.cli(s, "deploy", "bench/"+serverName, "--name", "another", "--auto-deploy", "off")
	if err := cmp.Or(err, f.settle(s.ctx)); err != nil {
		return 0, err
	}
	return f.push(s)
}

// rollBack goes back and forth between the first two releases.
func (f *followed) rollBack(s *stage) (float64, error) {
	f.live = 3 - f.live
	return f.untilLive(s, func() (slipway.Server, error) {
		return f.api.Rollback(s.ctx, serverName, slipway.RollbackRequest{Release: f.live})
	})
}

// untilLive times a deployment, proves it with a call, and leaves the machine idle for the next sample.
func (f *followed) untilLive(s *stage, open func() (slipway.Server, error)) (float64, error) {
	took, err := f.timed(s, func() error {
		server, err := open()
		if err != nil {
			return err
		}
		d, err := f.api.Follow(s.ctx, serverName, server.Deployment.ID, func(slipway.Event) error { return nil })
		if err == nil && d.State != deployment.Live {
			err = fmt.Errorf("deployment %d ended as %s: %s", d.Number, d.State, cmp.Or(d.Error, &deployment.Failure{}).Cause)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	// Instances follow the pointer a moment after it moves.
	var wrong error
	if err := f.await(s.ctx, "answering with the new code", 50*time.Millisecond, func() bool {
		wrong = f.greets(s, f.greetings[f.live-1])
		return wrong == nil
	}); err != nil {
		return 0, errors.Join(wrong, err)
	}
	return took, f.settle(s.ctx)
}
