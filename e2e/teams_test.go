//go:build linux

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func TestATeamFromItsFirstMemberToItsRemoval(t *testing.T) {
	t.Parallel()
	p, team := up(t, github.AppEnv()...), "--team=research"
	p.run(t, "team", "add", "research")
	p.run(t, "member", "add", "lead", "--role", "admin", team)
	lead := p.withToken(t, "laptop", "--member", "lead", team)
	lead.run(t, "member", "add", "staff", team)
	staff, ci := lead.withToken(t, "own", "--member", "staff", team), lead.withToken(t, "ci", "--scope", "deploy", team)
	lacks(t, lead.run(t, "team", "ls"), "default")

	repo := push(t, fixture(), githubtest.Options{Private: true, Installed: true})
	owner, _, _ := strings.Cut(repo.source, "/")
	contains(t, ci.fail(t, "deploy", repo.source, team), "slipway github add OWNER --team research")
	contains(t, lead.fail(t, "github", "add", owner, team), "takes an operator")
	p.run(t, "github", "add", owner, team)
	contains(t, p.run(t, "github", "ls", "--data", p.data), "Linked to research")
	contains(t, staff.fail(t, "deploy", repo.source, team), "takes an admin")
	name := ci.deploy(t, repo.source, team).Name
	contains(t, ci.fail(t, "call", name, "greet", team), "can only deploy")
	lead.run(t, "token", "rm", "ci", team)
	contains(t, ci.fail(t, "ls", team), "not valid")

	home := []string{"SLIPWAY_DATA=" + t.TempDir()}
	login := exec.CommandContext(t.Context(), binary, "login", p.URL+"/")
	login.Env, login.Stdin = environment(home...), strings.NewReader("\uFEFF"+staff.Token+"\r\n")
	said, _ := login.CombinedOutput()
	contains(t, string(said), "as staff (member) in the team research")
	theirs := parseEndpoint(t, slipway(t, home, "connect", name).stdout, name).connect(t)
	theirs.call("remember", "text", "this")
	leads := lead.connect(t, name, team)
	equal(t, leads.call("recall"), "nothing")
	lacks(t, slipway(t, home, "status", name, "--json").stdout, `"lead"`)

	folders := func() int { return len(p.stored("data/*/*")) }
	equal(t, folders(), 2)
	lead.run(t, "member", "rm", "staff", team)
	eventually(t, "the member's data is gone", func() bool { return folders() == 1 })
	theirs.refused("recall")
	leads.greets()

	contains(t, p.fail(t, "team", "rm", "research"), "still has servers")
	lead.run(t, "rm", name, team)
	p.run(t, "team", "rm", "research")
	contains(t, lead.fail(t, "ls", team), "not valid")
	eventually(t, "the team's data is gone", func() bool { return folders() == 0 })
}
