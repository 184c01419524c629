package importfile_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/importfile"
)

func read(text string) ([]importfile.Entry, error) {
	return importfile.Read(strings.NewReader(text), importfile.Options{
		Getenv: func(name string) string { return map[string]string{"TOKEN": "from-env"}[name] },
		Inputs: map[string]string{"key": "from-input"},
	})
}

func summary(e importfile.Entry) string {
	if e.Err != nil || e.Disabled {
		return fmt.Sprint(e.Disabled, " ", e.Err)
	}
	return fmt.Sprintf("%s %q %v", e.Request.Source, e.Request.Args, e.Request.Env)
}

var taken = map[string]string{
	`"command":"npx","args":["-y","@acme/clock@next","--utc","a b"]`:                        `npm:@acme/clock@next ["--utc" "a b"] map[]`,
	`"command":"cmd","args":["/c","npx","-y","clock"]`:                                      `npm:clock [] map[]`,
	`"command":"cmd.exe","args":["/C","npx -y clock --utc"]`:                                `npm:clock ["--utc"] map[]`,
	`"command":"C:\\Program Files\\nodejs\\npx.cmd","args":["clock","-p",80]`:               `npm:clock ["-p" "80"] map[]`,
	`"command":"/usr/bin/env","args":["A=b c","bunx","--bun","clock"]`:                      `npm:clock [] map[A:b c]`,
	`"command":"bash","args":["-c","A=1 npx -y clock"]`:                                     `npm:clock [] map[A:1]`,
	`"command":" npx -y clock"`:                                                             `npm:clock [] map[]`,
	`"command":"pnpm","args":["dlx","clock@^2"]`:                                            `npm:clock@^2 [] map[]`,
	`"command":"npx","args":["-p","clocks","--","tick","x"]`:                                `npm:clocks (tick) ["x"] map[]`,
	`"command":"npx","args":["-y","github:acme/clock#v2"]`:                                  `acme/clock#v2 [] map[]`,
	`"command":"/opt/bin/uvx","args":["-p","3.12","--with","mcp < 2","clock[a,b]@1.2"]`:     `pypi:clock[a,b]==1.2 with mcp<2 [] map[]`,
	`"command":"uvx","args":["--from=clocks>=1","tick"]`:                                    `pypi:clocks>=1 (tick) [] map[]`,
	`"command":"pipx","args":["run","--spec","clocks","tick"]`:                              `pypi:clocks (tick) [] map[]`,
	`"command":"uvx","args":["git+https://github.com/acme/clock.git@v2"]`:                   `acme/clock#v2 [] map[]`,
	`"command":"uvx","args":["--from","git+https://github.com/acme/clock","tick","-v"]`:     `acme/clock (tick) ["-v"] map[]`,
	`"type":"http","url":"https://a.example/mcp?k=1","headers":{"x-key":"${input:key}"}`:    `https://a.example/mcp [] map[X-Key:from-input]`,
	`"serverUrl":"https://a.example/sse"`:                                                   `https://a.example/sse [] map[]`,
	`"command":"npx","args":["a"],"env":{"A":"${env:TOKEN}","B":"${NO:-b}","C":1,"D":null}`: `npm:a [] map[A:from-env B:b C:1]`,
	`"command":"npx","args":["a"],"env":{"A":"${input:no}","PATH":"/bin","P":"pa$5"}`:       `npm:a [] map[P:pa$5]`,

	`"command":"npx","args":["mcp-remote@latest","https://a.example/sse","--header","Authorization:${A}"],"env":{"A":"Bearer ${TOKEN}"}`:            `https://a.example/sse [] map[Authorization:Bearer from-env]`,
	`"command":"npx","args":["-y","github:acme/clock"],"source":"github","repository_url":"https://github.com/acme/clock","git_branch":"dev"`:       `acme/clock#dev [] map[]`,
	`"command":"node","args":["dist/a.js"],"repository_url":"https://github.com/acme/clock","git_branch":"dev","git_commit_sha":"abc1234"`:          `acme/clock#abc1234 [] map[]`,
	`"command":"npx","args":["clock"],"source":"manual","repository_url":"https://github.com/acme/clock","git_branch":"main","git_commit_sha":null`: `npm:clock [] map[]`,
}

var refused = map[string]string{
	`"command":"docker","args":["run","-e","K=hunter2","clock"]`:         "container",
	`"command":"node","args":["/srv/clock.js"]`:                          "on your machine",
	`"command":"uv","args":["--directory","x","run","clock"]`:            "on your machine",
	`"command":"npx","args":["tsx","src/index.ts"]`:                      "on your machine",
	`"command":"uvx","args":["--from","./clock","tick"]`:                 "on your machine",
	`"command":"npx","args":["files","/Users/me/Desktop"]`:               "argument 1 is a path",
	`"command":"npx","args":["files","${workspaceFolder}"]`:              "argument 1 has ${workspaceFolder}",
	`"command":"npx","args":["--registry=https://me:hunter2@a.example"]`: "--registry has no equal",
	`"command":"npx","args":["a@https://me:hunter2@a.example/a"]`:        "not a package",
	`"command":"uvx","args":["git+https://me:hunter2@a.example/a/b"]`:    "not supported",
	`"command":"sh","args":["-c","cd x && npx clock"]`:                   "needs a shell",
	`"command":"npx"`:                                                       "must name one package",
	`"command":"npx","args":"hunter2"`:                                      "cannot be a JSON string",
	`"url":"https://a.example/${input:no}"`:                                 "--input no=VALUE",
	`"url":"a.example/mcp/hunter2"`:                                         "not that of a remote server",
	`"url":"https://a.example/mcp","headers":{"Connection":"hunter2"}`:      "Connection cannot be set",
	`"url":"https://a.example/mcp","headers":{"A":"hunter2\r\nHost: else"}`: "line break",
	`"command":"docker","disabled":true`:                                    "true <nil>",
	`"type":"stdio"`:                                                        "no command",
}

func only(t *testing.T, fields string) importfile.Entry {
	t.Helper()
	entries, err := read(`{"mcpServers":{"a":{` + fields + `}}}`)
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return entries[0]
}

func TestEachWayOfStartingAServerBecomesASource(t *testing.T) {
	for fields, want := range taken {
		if got := summary(only(t, fields)); got != want {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestAnEntryIsRefusedWithItsReasonAndNoSecret(t *testing.T) {
	for fields, want := range refused {
		if got := summary(only(t, fields)); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestPlaceholdersArePointedOut(t *testing.T) {
	e := only(t, `"command":"npx","args":["a"],"env":{"A":"YOUR_API_KEY","B":"<token>","C":"key-here","D":"sk-...","E":"sk-9fyour3","F":"here"}`)
	if got := fmt.Sprint(e.Placeholders); got != "[A B C D]" {
		t.Errorf("got %s", got)
	}
}

func TestEveryShapeAndEncodingOfAFileGivesTheSameEntry(t *testing.T) {
	const entry = "{\"name\": \"clock\", // it's /* here\n\"command\": \"npx\", \"args\": [\"clock\", \"é//\",], \"env\": {\"A\": \"${env:TOKEN}\"},}"
	for _, shape := range []string{
		`{"mcpServers": {"clock": %s}}`, `{"servers": {"clock": %s,}} // end`, `{"editor.tabSize": 2, "mcp": {"servers": {"clock": %s}}}`,
		`{"mcp.servers": {"clock": %s}}`, `{"clock": %s}`, `[%s]`, `%s`,
	} {
		text := fmt.Sprintf(shape, entry)
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), wide} {
			entries, err := read(saved)
			if err != nil || len(entries) != 1 || entries[0].Request.Name != "clock" || summary(entries[0]) != `npm:clock ["é//"] map[A:from-env]` {
				t.Errorf("%q: got %+v, %v", saved, entries, err)
			}
		}
	}
}

func TestNamesAreMadeValidAndDistinct(t *testing.T) {
	entries, err := read(`{"servers":{"My Clock":{},"my-clock":{},"Git_Hub":{},"時計":{"command":"npx tick"}}}`)
	var names []string
	for _, e := range entries {
		names = append(names, e.Request.Name)
	}
	if got := fmt.Sprint(names, err); got != "[git_hub my-clock-2 my-clock tick] <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestABadFileIsRefusedWithoutQuotingIt(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": hunter2}": "line 2, column 6", `{"a": 1}`: "lists no servers", "\r\n": "is empty", "{\"a\": \"\xe9\"}": "UTF-8",
		strings.Repeat("[", 1<<20): "over the limit", "[" + strings.Repeat(`{"url":""},`, 201) + "]": "limit is 200",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, cases := range []map[string]string{taken, refused} {
		for fields := range cases {
			f.Add(`{"servers":{"A b":{` + fields + `},"a-b":{}}}`)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := read(text)
		seen := map[string]bool{}
		for _, e := range entries {
			r := e.Request
			err := deployment.ValidateName(r.Name)
			if e.Err == nil && !e.Disabled {
				err = cmp.Or(err, r.Source.Validate(), deployment.ValidateEnv(r.Env))
			}
			if err != nil || seen[r.Name] {
				t.Errorf("%q gives %+v: %v", text, e, err)
			}
			seen[r.Name] = true
		}
	})
}
