package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const versioned = "bench/testdata/versioned"

// site is a server that follows a repository, and takes its turns through cycle.
type site struct {
	name     string
	manifest string // more fields of package.json
	file     string // that a push changes
	code     string // of that file, given a version

	*soak
	repo           *githubtest.Repo
	session        endpoint
	turns          int // the version of a push is its turn
	live, previous int
}

func sites() []*site {
	return []*site{
		{name: "plain", file: "version.js", code: "export default %d;"},
		{name: "built", file: "source.js", code: "export default %d;", manifest: `,"scripts":{"build":"node --check source.js && cp source.js version.js"}`},
		{name: "dependent", file: "version.js", code: `import ms from "ms"; export default ms("%dms");`, manifest: `,"dependencies":{"ms":"2.1.3"}`},
	}
}

func (t *site) open(s *stage, k *soak, github *githubtest.Server) (err error) {
	t.soak = k
	if t.repo, err = github.CreateFromFolder("soak/"+t.name, versioned, githubtest.Options{Installed: true}); err != nil {
		return err
	}
	manifest := `{"name":"` + t.name + `","type":"module","main":"index.js"` + t.manifest + `}`
	if _, err := t.repo.Commit("main", "Begin", map[string]string{"package.json": manifest, t.file: fmt.Sprintf(t.code, 0)}); err != nil {
		return err
	}
	if _, err := t.cli(s, "deploy", "soak/"+t.name); err != nil {
		return err
	}
	t.done.add(t.name)
	t.session, err = t.join(s, t.name, "")
	return err
}

// cycle opens one deployment, and sees it through. The redeploy lets pushes go on after the rollback.
func (t *site) cycle(s *stage) error {
	t.turns++
	switch t.turns % 8 {
	case 2:
		return cmp.Or(t.push(s, "not JavaScript"), t.ends(s, deployment.Failed, t.live))
	case 5:
		t.done.add(rollbacks)
		_, err := t.api.Rollback(s.ctx, t.name, slipway.RollbackRequest{})
		return cmp.Or(err, t.ends(s, deployment.Live, t.previous))
	case 6:
		_, err := t.api.Redeploy(s.ctx, t.name)
		return cmp.Or(err, t.ends(s, deployment.Live, t.previous))
	}
	return cmp.Or(t.push(s, fmt.Sprintf(t.code, t.turns)), t.ends(s, deployment.Live, t.turns))
}

func (t *site) push(s *stage, code string) error {
	if _, err := t.repo.Commit("main", fmt.Sprint("Turn ", t.turns), map[string]string{t.file: code}); err != nil {
		return err
	}
	t.done.add(pushes)
	return t.repo.Push("main").Send(s.ctx, t.url)
}

// ends checks how this turn's deployment ends, and that the server then goes from its version to the wanted one.
func (t *site) ends(s *stage, state deployment.State, version int) (err error) {
	var server slipway.Server
	opened := t.await(s.ctx, "deploying", 50*time.Millisecond, func() bool {
		server, err = t.api.Status(s.ctx, t.name)
		return err != nil || server.Deployment.Number == 1+t.turns
	})
	if err := cmp.Or(opened, err); err != nil {
		return err
	}
	d, err := t.api.Follow(s.ctx, t.name, server.Deployment.ID, func(slipway.Event) error { return nil })
	if err != nil {
		return err
	}
	if t.done.add(t.name); d.State != state {
		return fmt.Errorf("deployment %d ended as %s, not %s: %s", d.Number, d.State, state, cmp.Or(d.Error, &deployment.Failure{}).Cause)
	}
	c, err := dial(s, t.session)
	if err != nil {
		return err
	}
	runs := func(version int) error { return c.call("version", "{}", []byte(strconv.Quote(strconv.Itoa(version)))) }
	swapped := t.await(s.ctx, "answering with the new code", 50*time.Millisecond, func() bool {
		err = runs(version)
		return err == nil || !c.answered(strconv.Itoa(t.live))
	})
	if version != t.live {
		t.previous, t.live = t.live, version
	}
	return errors.Join(err, swapped)
}
