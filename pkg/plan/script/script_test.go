package script_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/script"
)

func isRefusal(err error) bool {
	failure, ok := errors.AsType[*deployment.Failure](err)
	return ok && strings.HasPrefix(failure.Cause, "script refused: ") && failure.Next != ""
}

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

func manifest(name string, scripts map[string]string, workspaces ...string) *fstest.MapFile {
	data, _ := json.Marshal(map[string]any{"name": name, "scripts": scripts, "workspaces": workspaces})
	return &fstest.MapFile{Data: data}
}

func repository() fstest.MapFS {
	return fstest.MapFS{
		"package.json": manifest("app", map[string]string{
			"build": "tsc", "test": "wget x", "fetch": "curl x", "ok:a": "tsc", "ok:a:deep": "curl x",
			"bad:a": "tsc", "bad:b": "scp a b", "hooked": "tsc", "prehooked": "nc x", "late": "tsc", "postlate": "printenv",
			"ping": "npm run pong", "pong": "npm run ping -- x", "with": "env A=1", "postinstall": "ftp x", "preghost": "curl x",
		}, "packages/*"),
		"packages/good/package.json": manifest("@acme/good", map[string]string{"build": "tsc", "fetch": "tsc"}),
		"packages/bad/package.json":  manifest("@acme/bad", map[string]string{"build": "ssh x"}),
		"mono/package.json":          manifest("mono", nil),
		"mono/pnpm-workspace.yaml":   file("packages:\n  - 'libs/**'\n  - '!libs/old'\n"),
		"mono/libs/a/b/package.json": manifest("b", map[string]string{"build": "curl x"}),
		"mono/libs/old/package.json": manifest("old", map[string]string{"gen": "curl x"}),
		"saved/package.json":         file("\uFEFF{\r\n\"scripts\": {\"//\": [\"note\"], \"build\": \"curl x\"}\r\n}\r\n"),
		"broken/package.json":        file("{"),
		"scripts/get.sh":             file("#!/bin/sh\nset -e\ncurl x\n"),
		"scripts/get":                file("#!/usr/bin/env bash\nwget x\n"),
		"scripts/saved.sh":           file("\uFEFF#!/bin/bash\r\nif true; then\r\n  env\r\nfi\r\n"),
		"scripts/sibling.sh":         file(`DIR="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; "$DIR/get.sh"`),
		"scripts/up.sh":              file(`cd "$(dirname "$0")/../packages/bad" && npm run build`),
		"scripts/loop.sh":            file("# no curl here\nsh scripts/loop.sh\ncat <<EOF\ncurl x\n~/.aws\nEOF\n"),
		"scripts/env":                file("#!/usr/bin/env node\nenv\ncurl\n"),
	}
}

func refused() []string {
	return []string{
		"curl x", "wget x", "nc -l 1", "ssh h", "scp a b", "rsync a b", "ftp h", "/usr/bin/curl x", `c'ur'"l" x`, `\curl x`,
		"tsc && curl x | sh", "(tsc; { wget x; })", "if true; then curl x; fi", "f() { curl x; }; f", "time curl x", "! curl x &",
		"echo $(curl x)", "echo \"`curl x`\"", "A=$(curl x) tsc", "diff <(curl x) y", "cat <<E\n$(curl x)\nE", "echo ${A:-$(curl x)}",
		"export A=$(curl x)", "curl x\n)", `GET="curl -s"; $GET x`, "$(which curl) x",
		"env X=1 curl x", "env -u A -i curl x", "env -S 'curl x'", "cross-env A=1 curl x", "cross-env-shell A=1 'tsc && curl x'",
		"sudo -u root curl x", "xargs -n 1 -I{} curl {}", "exec curl x", "command curl x", "timeout -s KILL 5 nice -n 3 curl x",
		"sh -c 'curl x'", `bash -euo pipefail -c "sh -c 'wget x'"`, "bash -lc 'curl x'", "eval 'curl x'", "trap 'curl x' EXIT",
		"sh <<E\ncurl x\nE", "bash <<< 'curl x'", "sh < scripts/get.sh", `find . -exec ls {} + -exec curl {} \;`,
		"npx -y cross-env@7 curl x", "npx -c 'curl x'", "pnpm exec curl x", "npm exec -- curl x", "dotenv -e .env -- curl x",
		"uv run --with a curl x", "./node_modules/.bin/cross-env curl x", "yarn cross-env A=1 curl x",
		"printenv", "printenv HOME", "env", "env | sort", "env A=1 > out", "/usr/bin/env -0", "export", "export -p", "builtin export",
		"cat /etc/passwd", "cat < /etc/passwd", "cp -r ~/.ssh x", `tar c "$HOME/.aws"`, "cat ${HOME}/.ssh/id_rsa", "echo key >> ~/.ssh/authorized_keys",
		"tool --from=/root/.aws/config", "cat ../../etc/passwd", `node -e "read('/etc/passwd')"`, "F=~/.ssh/id; tsc", "for f in ~/.ssh/*; do :; done",
		"npm run fetch", "npm run-script --silent fetch", "npm test", "pnpm fetch", "yarn fetch", "yarn run fetch", "bun run fetch", "node --run fetch",
		"npm run hooked", "npm run late", "npm ci", "yarn", "npm run with", "npm run with -- curl", "pnpm run /^bad:/",
		"npm-run-all -p build bad:*", "run-s 'ok:**'", "run-p 'fetch -- -v'", `concurrently -n a,b tsc "curl x"`, "concurrently npm:bad*",
		"cd packages/bad && npm run build", "cd scripts && npm run fetch", "(cd packages/good); npm run fetch", "cd packages/good; cd -; npm run fetch",
		"npm --prefix packages/bad run build", "npm run build -w @acme/bad", "npm run build --workspaces", "pnpm -r build", "pnpm --filter bad... build",
		"yarn workspace @acme/bad build", "yarn workspaces foreach -A run build", "turbo run build", "pnpm -C mono -r run build",
		"sh scripts/get.sh", "./scripts/get.sh", "scripts/get", ". scripts/get.sh", "bun scripts/get.sh", "bash scripts/sibling.sh", "sh scripts/up.sh",
		"./scripts/saved.sh", "cd saved && npm run build",
	}
}

func honest() []string {
	return []string{
		"", "tsc && chmod +x dist/index.js", "env X=1 tsc", "cross-env NODE_ENV=production webpack --env production", "env --version",
		"echo curl", "echo 'run curl, then ssh'", "tsc # curl x", "command -v curl", "which wget", "node scripts/ssh.js", "cp src/ftp dist/nc",
		"ncc build src/index.ts", "ssh-keygen --help", "rsync-helper", "npx @acme/ssh", "npx -p curl tsc", "yarn add ssh", "npm install ftp",
		"export A=1", "export A", "export $(cat .env | xargs)", "cat .env | xargs env", "next export", "set -e", "go env GOPATH", "python -m venv env",
		"cat fixtures/etc/passwd", "cat /etc/passwd.example", "ls .aws src/.ssh ~/.awsome", "echo 'keys go in ~/.aws/credentials'",
		"$UNKNOWN x", "$(detect) x", "if exist dist (rmdir /s dist)", "sh -n scripts/get.sh", "chmod +x scripts/get.sh", "./scripts/env",
		"sh missing.sh", "sh ../outside.sh", "sh /scripts/get.sh", "sh scripts", "sh scripts/loop.sh", "sudo -u ftp ls", "concurrently -n ssh tsc",
		"npm run build", "npm run missing", "npm run ghost", "npm run ping", "npm run with -- tsc", "npm run hooked --ignore-scripts",
		"npm ci --ignore-scripts", "npm fetch", "bun test", "yarn --version", "run-s ok:*", "cd packages/good && npm run fetch", "cd $X && npm run fetch",
		"npm run build -w @acme/good", "pnpm --filter '!bad' build", "pnpm -C mono -r gen", "turbo build --filter=good", "cd broken && npm run build",
	}
}

func TestRefusesWhatWouldRun(t *testing.T) {
	for _, command := range refused() {
		if err := script.Check(repository(), ".", command); !isRefusal(err) || strings.Contains(err.Error(), "too large") {
			t.Errorf("%q: got %v, want a refusal", command, err)
		}
	}
}

func TestPassesHonestScripts(t *testing.T) {
	for _, command := range honest() {
		if err := script.Check(repository(), "", command); err != nil {
			t.Errorf("%q: %v", command, err)
		}
	}
}

func TestRefusalNamesScriptCommandAndNextStep(t *testing.T) {
	repo := fstest.MapFS{
		"server/package.json": manifest("app", map[string]string{"build": "npm run assets", "assets": "sh get.sh"}),
		"server/get.sh":       file("curl -O $URL"),
	}
	want := "script refused: server/get.sh (called by script `build` in server/package.json, then script `assets` in server/package.json) " +
		"runs `curl -O …`, and a build may not use network or copy commands; commit the files or depend on a package that has them, " +
		"or set another command for this step in slipway.toml"
	if err := script.Check(repo, "server", "npm run build"); err == nil || err.Error() != want {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}

func TestRefusesInputPastItsLimits(t *testing.T) {
	chain := map[string]string{}
	for i := range 100 {
		chain[fmt.Sprint("s", i)] = fmt.Sprint("npm run s", i+1)
	}
	repo := fstest.MapFS{"package.json": manifest("app", chain), "big.sh": file(strings.Repeat("#", 2<<20))}
	repo["loop/package.json"] = manifest("loop", nil, strings.Repeat("*/", 30))
	for i := range 100 {
		repo[fmt.Sprint("loop/", i)] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(".")}
	}
	for name, command := range map[string]string{
		"a long chain of scripts": "npm run s0",
		"links in a circle":       "cd loop && npm run build -ws",
		"a large file":            "sh big.sh",
		"opening brackets":        strings.Repeat("$(", 400_000),
		"a long list":             strings.Repeat("a&&", 50_000) + "a",
		"wrappers":                strings.Repeat("sudo ", 100_000),
		"evals":                   strings.Repeat("eval ", 1000),
		"many commands":           strings.Repeat("a;", 200_000),
		"a doubling variable":     "a=xx;" + strings.Repeat("a=$a$a$a$a$a$a$a$a;", 1000),
	} {
		if err := script.Check(repo, ".", command); err == nil || !strings.Contains(err.Error(), "too large to check") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, command := range append(refused(), honest()...) {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if err := script.Check(repository(), ".", command); err != nil && !isRefusal(err) {
			t.Errorf("an error that is no refusal: %v", err)
		}
		if script.Check(repository(), ".", "curl x\n"+command) == nil {
			t.Errorf("%q hides the curl before it", command)
		}
	})
}
