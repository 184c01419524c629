//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// definitions is a file of definitions for a team of its own.
type definitions struct {
	t          *testing.T
	on         platform
	team, path string
}

func newDefinitions(t *testing.T, on platform, beside files) definitions {
	t.Helper()
	name := unique()
	on.run(t, "team", "add", name)
	return definitions{t, on, "--team=" + name, filepath.Join(folder(t, beside), "servers.toml")}
}

// apply writes the file, and returns the command line that applies it.
func (d definitions) apply(text string, flags ...string) []string {
	d.t.Helper()
	check(d.t, os.WriteFile(d.path, []byte(text), 0o644))
	return append([]string{"apply", d.path, d.team}, flags...)
}

func (d definitions) run(args ...string) string {
	d.t.Helper()
	return d.on.run(d.t, append(args, d.team)...)
}

func TestApplyMakesATeamAsItsFileSays(t *testing.T) {
	t.Parallel()
	// Linking an owner to any team confines the default one, so this is not for the shared platform.
	d, secret := newDefinitions(t, up(t, github.AppEnv()...).platform, files{"README": ""}), unique()
	repo := push(t, fixture(), githubtest.Options{Installed: true})
	d.run("github", "add", "acme")
	plain := fmt.Sprintf("[servers.one]\nsource = %q\n", repo.source)
	full := plain + "ref = 'main'\negress = ['none']\nargs = ['a b']\nhidden_tools = ['crash']\nauto_deploy = 'off'\nsecrets = ['KEY']\n"
	broken := "[servers.broken]\nsource = 'acme/" + unique() + "'\n"

	contains(t, d.run(d.apply(full+"[end]", "--dry-run")...), "add one", `+ egress = ["none"]`, "slipway secret set one KEY")
	lacks(t, d.run("export"), "servers.one")
	contains(t, d.on.fail(t, d.apply(broken+full+"[end]")...), "broken failed while fetching")
	equal(t, strings.TrimSpace(d.run("call", "one", "args")), "a b")
	contains(t, d.on.fail(t, d.apply(broken+full+"[end]")...), "an earlier deployment")

	d.run("secret", "set", "one", "KEY="+secret)
	exported := d.run("export")
	contains(t, exported, `ref = "main"`, `egress = ["none"]`, `hidden_tools = ["crash"]`, `auto_deploy = "off"`, `secrets = ["KEY"]`)
	lacks(t, exported, secret)
	contains(t, d.on.fail(t, d.apply(exported[:strings.Index(exported, "egress")], "--prune")...), "cut short", "Nothing was changed")
	contains(t, d.run(d.apply(full+"[end]")...), "broken is not in the file", "No change.")
	contains(t, d.run(d.apply(full+"[end]", "--prune")...), "remove broken")
	equal(t, d.run(d.apply(d.run("export"), "--prune")...), "No change.\n")

	contains(t, d.run(d.apply(plain+"ref = 'main'\nmember_keys = ['OWN']\n[end]")...), "configure one", "--prune would remove: KEY")
	equal(t, len(decode[[]release](t, d.run("releases", "one", "--json"))), 1)
	contains(t, d.run("export"), "ref = \"main\"\nsecrets = [\"KEY\"]\nmember_keys = [\"OWN\"]\n\n")

	changes := decode[[]struct{ Name, Action string }](t, d.run(d.apply(plain+"egress = ['example.com']\n[end]", "--prune", "--json")...))
	equal(t, fmt.Sprint(changes), "[{one deploy}]")
	contains(t, d.run("export"), repo.source+"\"\negress = [\"example.com\"]\n\n[end]")

	d.run("member", "add", "lead", "--role", "admin")
	lead := d.on.withToken(t, "laptop", "--member", "lead", d.team)
	contains(t, lead.fail(t, d.apply(plain+"shared = true\negress = ['db.corp:5432']\n[end]")...), "servers.toml:4: db.corp:5432 is private")
	lacks(t, d.run("export"), "shared")
}

func TestApplyUploadsAFolderWhenItsFilesChange(t *testing.T) {
	t.Parallel()
	beside := files{}
	for name, text := range fixture() {
		beside["code/"+name] = text
	}
	d := newDefinitions(t, shared, beside)
	code, text := filepath.Join(filepath.Dir(d.path), "code"), "[servers.one]\nsource = './code'\n[end]"
	contains(t, d.run(d.apply(text)...), "one: done")

	check(t, os.Chtimes(filepath.Join(code, "index.js"), time.Time{}, time.Unix(1e9, 0)))
	equal(t, d.run(d.apply(text)...), "No change.\n")
	check(t, os.WriteFile(filepath.Join(code, "note"), []byte("new"), 0o644))
	contains(t, d.run("export"), `source = "upload"`)
	equal(t, d.run(d.apply(d.run("export"))...), "No change.\n")
	contains(t, d.run(d.apply(text)...), "deploy one", "+ files = ")
	equal(t, strings.TrimSpace(d.run("call", "one", "read", `{"path": "/app/note"}`)), "new")

	manifest := filepath.Join(code, "package.json")
	check(t, os.WriteFile(manifest, []byte("{"), 0o644))
	contains(t, d.on.fail(t, d.apply(text)...), "not valid JSON")
	text = strings.Replace(text, "[end]", "args = ['a']\n[end]", 1)
	for range 2 { // the settings go live, on the old code
		contains(t, d.on.fail(t, d.apply(text)...), "no release of that has gone live")
	}
	lacks(t, d.run(d.apply(text, "--dry-run")...), "No change")
	check(t, os.WriteFile(manifest, []byte(fixture()["package.json"]), 0o644))
	contains(t, d.run(d.apply(text)...), "one: done")
	equal(t, d.run(d.apply(text)...), "No change.\n")

	check(t, os.Symlink(folder(t, fixture()), code+"-link"))
	contains(t, d.on.fail(t, d.apply("[servers.two]\nsource = './code-link'\n[end]")...), "servers.toml:2: ", "within this file's folder")
	contains(t, d.on.fail(t, d.apply("[servers.one]\nsource = '.'\n[end]")...), "add --replace")
}
