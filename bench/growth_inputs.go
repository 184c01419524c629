package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

func inputs() []input {
	return []input{
		{"MiB", 8, func(p *sized, s *stage) ([]operation, error) { return p.withRepository(megabyte) }, []string{"repository"}},
		{"files", 2000, func(p *sized, s *stage) ([]operation, error) { return p.withRepository(200) }, []string{"files"}},
		{"tools", 3000, (*sized).withTools, []string{"tools", "team-tools"}},
		{"members", 500, (*sized).withMembers, []string{"member-ls", "first-call"}},
		{"lines", 20_000, (*sized).withLog, []string{"log"}},
	}
}

// withRepository has files of random bytes. Each deploy is of a new server, so that nothing is reused.
func (p *sized) withRepository(fileSize int) ([]operation, error) {
	repo, err := p.github.CreateFromFolder("bench/"+serverName, versioned, githubtest.Options{Installed: true})
	if err != nil {
		return nil, err
	}
	files, content := map[string]string{}, make([]byte, fileSize)
	for n := range p.size {
		rand.Read(content)
		files[fmt.Sprintf("assets/%d/%d.bin", n/100, n)] = "\x00" + string(content)
	}
	sha, err := repo.Commit("main", "Add assets", files)
	if err == nil {
		_, err = repo.Tarball(sha)
	}
	return []operation{func(s *stage) (cost, error) {
		c, err := p.measure(s, func() error { _, err := p.cli(s, "deploy", "bench/"+serverName); return err })
		return c, cmp.Or(err, p.api.Remove(s.ctx, serverName, true))
	}}, err
}

// withTools lists them at the server's endpoint, and at the team's.
func (p *sized) withTools(s *stage) ([]operation, error) {
	source, _ := filepath.Abs(versioned)
	if _, err := p.cli(s, "deploy", source, "--name", serverName, "--env", fmt.Sprint("TOOLS=", p.size)); err != nil {
		return nil, err
	}
	list := func(server string) operation {
		return func(s *stage) (cost, error) {
			session, err := p.join(s, server, "")
			if err != nil {
				return cost{}, err
			}
			c, err := dial(s, session)
			if err != nil {
				return cost{}, err
			}
			ask := func() error {
				_, err := c.post([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
				return err
			}
			if err := ask(); err != nil { // so that the client's buffer does not grow in slipway's time
				return cost{}, err
			}
			took, err := p.measure(s, ask)
			return took, cmp.Or(err, holds(c.answer.Bytes(), `"inputSchema"`, 2+p.size))
		}
	}
	return []operation{list(serverName), list("")}, nil
}

// withMembers lists them, and has one who has never called connect and call.
func (p *sized) withMembers(s *stage) ([]operation, error) {
	var group errgroup.Group
	group.SetLimit(8)
	group.Go(func() error { return p.deployEcho(s) })
	for n := range p.size {
		group.Go(func() error {
			_, err := p.api.AddMember(s.ctx, slipway.Member{Name: fmt.Sprint("person-", n)})
			return err
		})
	}
	called := 0
	firstCall := func(s *stage) (cost, error) {
		called++
		return p.measure(s, func() error {
			session, err := p.join(s, serverName, fmt.Sprint("person-", called))
			if err == nil {
				_, err = load{1, (*client).echo}.run(s, []endpoint{session}, 1, 0)
			}
			return err
		})
	}
	return []operation{p.prints("person-", "member", "ls"), firstCall}, group.Wait()
}

// withLog prints no faster than a log takes lines.
func (p *sized) withLog(s *stage) ([]operation, error) {
	const burst = 2500
	err := p.deployEcho(s)
	for left := p.size; left > 0 && err == nil; left -= burst {
		_, err = p.api.Call(s.ctx, serverName, slipway.CallRequest{Tool: "print", Arguments: fmt.Appendf(nil, `{"lines":%d}`, burst)})
		wait.For(s.ctx, 100*time.Millisecond)
	}
	return []operation{p.prints("tool result", "logs", serverName, "--tail", "all")}, err
}

func (p *sized) deployEcho(s *stage) error {
	source, _ := filepath.Abs("bench/testdata/echo")
	_, err := p.cli(s, "deploy", source, "--name", serverName)
	return err
}

// prints is a command that shows a text once for each item of the input.
func (p *sized) prints(text string, args ...string) operation {
	return func(s *stage) (cost, error) {
		var out []byte
		c, err := p.measure(s, func() (err error) { out, err = p.cli(s, args...); return err })
		return c, cmp.Or(err, holds(out, text, p.size))
	}
}

func holds(answer []byte, text string, times int) error {
	if found := bytes.Count(answer, []byte(text)); found != times {
		return fmt.Errorf("the answer has %q %d times, not %d: %.200q", text, found, times, answer)
	}
	return nil
}
