//go:build linux

package e2e

import (
	"bufio"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOneConnectionOutlivesSleepACrashAndARestart(t *testing.T) {
	t.Parallel()
	for _, over := range []string{overHTTP, overStdio} {
		for i, in := range eras() {
			t.Run(over+"/"+in.name, func(t *testing.T) {
				t.Parallel()
				p := up(t, "--freeze-after=100ms", "--dormant-after=2s")
				p.needCgroups(t)
				name := p.deployFeatures(t, eras()[1-i])
				client, told := featureClient()
				s := p.entry(t, over, name).connect(t, in, client)
				check(t, s.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "note://a"}))
				s.hears(told)

				eventually(t, "it is frozen", func() bool {
					state := p.status(t, name).Instances[0].State
					if state == "dormant" { // a loaded machine looked too late
						s.call("boot")
					}
					return state == "frozen"
				})
				first := s.call("boot")
				s.hears(told)
				p.awaitInstance(t, name, "dormant")
				lacks(t, s.call("boot"), first)
				s.hears(told)

				contains(t, s.refused("crash"), "exit", "3")
				s.hears(told)

				slow := s.begin(t.Context(), "slow")
				p.awaitLog(t, name, "slow call began")
				check(t, p.stop())
				check(t, next(t, slow))
				if over == overStdio { // the bridge holds a call until slipway is back
					slow = s.begin(t.Context(), "boot")
					defer func() { check(t, next(t, slow)) }()
				}
				check(t, p.start())
				equal(t, s.call("echo", "text", "again"), "again")
				if over == overStdio || in.name == "legacy" { // a modern SDK leaves it to its caller to listen again
					s.hears(told)
				}
				equal(t, strings.Count(p.run(t, "logs", name), "slow call began"), 1)
			})
		}
	}
}

func TestTheTeamsEndpointServesBothErasPastAStoppedServer(t *testing.T) {
	t.Parallel()
	p := up(t)
	names, stopped := []string{p.deployFeatures(t, eras()[0]), p.deployFeatures(t, eras()[1])}, p.deploy(t, folder(t, fixture())).Name
	p.run(t, "stop", stopped)
	for _, over := range []string{overHTTP, overStdio} {
		for _, in := range eras() {
			client, _ := featureClient()
			s := p.entry(t, over).connect(t, in, client)
			list, err := s.ListTools(t.Context(), nil)
			check(t, err)
			has := func(prefix string) bool {
				return slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return strings.HasPrefix(tool.Name, prefix) })
			}
			equal(t, has(stopped), false)
			for _, name := range names {
				equal(t, has(name+"__echo"), true)
				equal(t, s.call(name+"__echo", "text", "wörld"), "wörld")
				equal(t, s.call(name+"__elicit"), "colour blue")
			}
		}
	}
}

func TestAFloodOnStderrIsBoundedAndAFollowedLogGoesOn(t *testing.T) {
	t.Parallel()
	name := shared.deployFeatures(t, eras()[0])
	client, _ := featureClient()
	s := shared.entry(t, overHTTP, name).connect(t, eras()[0], client)
	follower := exec.CommandContext(t.Context(), binary, "logs", name, "-f")
	follower.Env = environment(shared.variables()...)
	stdout, err := follower.StdoutPipe()
	check(t, err)
	check(t, follower.Start())
	t.Cleanup(func() { _ = follower.Wait() })
	var last atomic.Value
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			last.Store(lines.Text())
		}
	}()
	follows := func(text string) {
		eventually(t, "logs -f shows "+text, func() bool {
			line, _ := last.Load().(string)
			return strings.Contains(line, text) || s.call("say", "text", text) != "said"
		})
	}
	follows("before")
	equal(t, s.call("flood"), "flooded")
	follows("after")
	if size := len(shared.run(t, "logs", name)); size > 10<<20 {
		t.Errorf("of a flood of 20 MB, the log kept %d bytes", size)
	}
}

func TestStopEndsForkedChildren(t *testing.T) {
	t.Parallel()
	name, marker := shared.deployFeatures(t, eras()[0]), unique()
	client, _ := featureClient()
	equal(t, shared.entry(t, overHTTP, name).connect(t, eras()[0], client).call("fork", "text", marker), "forked")
	equal(t, len(processesWith("cmdline", marker)), 1)
	shared.run(t, "stop", name)
	equal(t, len(processesWith("cmdline", marker)), 0)
}
