//go:build linux

package e2e

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestATokenCallsOnlyItsServer(t *testing.T) {
	t.Parallel()
	mine := shared.endpoint(t, shared.deploy(t, folder(t, fixture())).Name)
	other := shared.deploy(t, folder(t, fixture()))
	mine.connect(t).greets()
	for what, e := range map[string]endpoint{
		"no token":               {URL: mine.URL},
		"an unknown token":       {URL: mine.URL, Headers: map[string]string{"Authorization": "Bearer slip_unknown"}},
		"another server's token": {URL: other.URL, Headers: mine.Headers},
	} {
		if _, err := e.dial(t); err == nil {
			t.Errorf("connected with %s", what)
		}
	}
	platform{shared.URL, mine.token()}.fail(t, "rm", other.Name)
	for token, want := range map[string]int{"": http.StatusUnauthorized, mine.token(): http.StatusForbidden, shared.Token: http.StatusOK} {
		code, _ := shared.get(t, "/metrics", token)
		equal(t, code, want)
	}
}

func TestOnlyNamedOriginsMayCall(t *testing.T) {
	t.Parallel()
	p := up(t, "SLIPWAY_ORIGIN=https://one.example.com,https://two.example.com")
	e := p.endpoint(t, p.deploy(t, folder(t, fixture())).Name)
	e.Headers["Origin"] = "https://two.example.com"
	e.connect(t).greets()
	if _, err := (endpoint{URL: e.URL, Headers: map[string]string{"Authorization": e.Headers["Authorization"], "Origin": "https://three.example.com"}}).dial(t); err == nil {
		t.Error("connected from an origin that was not named")
	}
}

func TestEachMemberHasTheirOwnDataUnlessTheServerIsShared(t *testing.T) {
	t.Parallel()
	member := unique()
	shared.run(t, "member", "add", member)
	for flag, want := range map[string]string{"--shared=false": "nothing", "--shared": "this"} {
		name := shared.deploy(t, folder(t, fixture()), flag).Name
		shared.connect(t, name).call("remember", "text", "this")
		equal(t, shared.connect(t, name, "--member", member).call("recall"), want)
	}
}

func TestSecretsReachTheServerAndNothingElse(t *testing.T) {
	t.Parallel()
	p, secret := up(t, "LOG_LEVEL=debug"), "pa$5 "+unique()
	file := filepath.Join(folder(t, files{"env": "\uFEFF# keys\r\nKEY=\"" + secret + "\"\r\n"}), "env")
	name := p.deploy(t, folder(t, fixture()), "--env-file", file).Name
	e := p.endpoint(t, name)
	s := e.connect(t)
	equal(t, s.call("env", "name", "KEY"), secret)
	s.call("log", "text", "the key is "+secret)
	p.awaitLog(t, name, "the key is ")
	p.deployFails(t, []string{folder(t, fixture(files{"index.js": `throw "bad key " + process.env.KEY`})), "--env", "KEY=" + secret}, "starting", "bad key ")

	equal(t, len(processesWith("cmdline", secret)), 0)
	for _, args := range [][]string{{"logs", name}, {"logs", name, "--build"}, {"status", name, "--json"}, {"ls", "--json"}} {
		lacks(t, p.run(t, args...), secret)
	}
	check(t, p.stop())
	hidden := []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret)), e.token()}
	lacks(t, p.log(), append(hidden, p.Token)...)
	check(t, filepath.WalkDir(p.data, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		lacks(t, path+"\n"+string(content), hidden...)
		return err
	}))
}
