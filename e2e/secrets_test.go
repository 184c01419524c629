//go:build linux

package e2e

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// keyed has a tool that only some tokens get, and does not start with a bad KEY.
func keyed() files {
	return fixture(files{"index.js": strings.Replace(serverJS, "const content =", `
if (process.env.KEY === "bad") throw new Error("that is no good");
if (process.env.TOKEN === "premium") tools.extra = () => "";
tools.held = () => new Promise((resolve) => (console.error("held call began"), setTimeout(resolve, 1500, "")));
tools.hex = ({ path }) => fs.readFileSync(path, "hex");
const content =`, 1)})
}

func TestSecretsInThreeLayers(t *testing.T) {
	t.Parallel()
	team := "--team=" + unique()
	shared.run(t, "team", "add", strings.TrimPrefix(team, "--team="))
	shared.run(t, "member", "add", "staff", team)
	staff := shared.withToken(t, "own", "--member", "staff", team)
	shared.run(t, "secret", "set", "--team-wide", "KEY=of-the-team", team)
	name, other := shared.deploy(t, folder(t, keyed()), team).Name, shared.deploy(t, folder(t, keyed()), team).Name
	mine, theirs, bystander := shared.connect(t, name, team), staff.connect(t, name, team), shared.connect(t, other, team)
	equal(t, mine.call("env", "name", "KEY"), "")

	shared.run(t, "config", "set", name, "team-keys", "KEY", team)
	equal(t, mine.call("env", "name", "KEY"), "of-the-team")
	boot := bystander.call("boot")
	contains(t, shared.run(t, "secret", "set", "--team-wide", "KEY=rotated", team), name+" is live")
	contains(t, shared.fail(t, "secret", "set", "--team-wide", "KEY=bad", team), "that is no good", "the change was not kept")
	contains(t, shared.run(t, "secret", "ls", name, team), "team (outdated")
	contains(t, shared.fail(t, "secret", "rm", "--team-wide", "KEY", team), "named by "+name)
	equal(t, mine.call("env", "name", "KEY"), "rotated")
	equal(t, bystander.call("boot"), boot)

	contains(t, staff.fail(t, "secret", "set", name, "KEY=x", "--mine", team), "not a member key")
	shared.run(t, "secret", "set", name, "KEY=of-the-server", team)
	shared.run(t, "config", "set", name, "member-keys", "KEY", "TOKEN", team)
	contains(t, shared.fail(t, "config", "set", name, "shared", "true", team), "cannot have member keys")
	for range 5 {
		contains(t, theirs.refused("boot"), "slipway secret set "+name+" TOKEN --mine "+strings.Replace(team, "=", " ", 1))
	}
	lacks(t, shared.run(t, "status", name, team), "crashed")
	shared.run(t, "secret", "set", name, "TOKEN=plain", "--mine", team)
	staff.run(t, "secret", "set", name, "TOKEN=first", "KEY=of-the-member", "--mine", team)
	equal(t, theirs.call("env", "name", "KEY"), "of-the-member")
	equal(t, mine.call("env", "name", "KEY"), "of-the-server")
	equal(t, staff.run(t, "secret", "ls", name, team), "KEY    member\nTOKEN  member\n")

	boot = mine.call("boot")
	slow := make(chan error, 1)
	go func() { _, err := theirs.try("held"); slow <- err }()
	eventually(t, "the call has begun", func() bool { return strings.Contains(staff.run(t, "logs", name, team), "held call began") })
	staff.run(t, "secret", "set", name, "TOKEN=premium", "--mine", team)
	equal(t, theirs.call("env", "name", "TOKEN"), "premium")
	check(t, next(t, slow))
	equal(t, mine.call("boot"), boot)

	shared.run(t, "stop", name, team)
	shared.run(t, "start", name, team)
	contains(t, staff.run(t, "tools", name, team), "extra")
	lacks(t, shared.run(t, "tools", name, team), "extra")
	lacks(t, shared.run(t, "status", name, team), "running")

	shared.run(t, "config", "rm", name, "member-keys", team)
	equal(t, theirs.call("env", "name", "KEY"), "of-the-server")
	lacks(t, staff.run(t, "tools", name, team), "extra")
}

func TestASecretFileThroughARotationOfTheKey(t *testing.T) {
	t.Parallel()
	p, marker := upAlone(t), unique()+unique()
	binary, account := "\x00\xff\r\n"+unique()+"\n", `{"type": "service_account", "private_key": "BEGIN\n`+marker+`\nEND"}`
	dir := folder(t, files{"store": binary, "account": account, "large": strings.Repeat("x", 256<<10+1)})
	name := p.deploy(t, folder(t, keyed())).Name
	contains(t, p.fail(t, "secret", "set", name, "--file", "STORE="+dir+"/large"), "limit of 256 KB")
	p.run(t, "secret", "set", name, "--file", "STORE="+dir+"/store", "--file", "ACCOUNT="+dir+"/account")
	contains(t, p.run(t, "secret", "ls", name), "server (file)")

	old, err := os.ReadFile(filepath.Join(p.data, "secrets.key"))
	check(t, err)
	contains(t, p.run(t, "secret", "rotate-key"), "new key: 2")
	fresh, err := os.ReadFile(filepath.Join(p.data, "secrets.key"))
	check(t, err)
	lacks(t, string(fresh), string(old))

	s := p.connect(t, name)
	path := s.call("env", "name", "STORE")
	equal(t, s.call("hex", "path", path), hex.EncodeToString([]byte(binary)))
	contains(t, s.refused("write", "path", path), "EROFS")
	s.call("log", "text", "signing with "+marker)
	p.awaitLog(t, name, "signing with ***")
	check(t, filepath.WalkDir(p.data, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), marker) { // it may just have gone
				t.Errorf("%s holds the secret", path)
			}
		}
		return nil
	}))
}
