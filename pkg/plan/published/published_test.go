package published_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/plan/published"
)

func TestTheEntryIsTheInstalledPackagesCommand(t *testing.T) {
	type files = map[string]string
	node := func(bin string) files {
		return files{"node_modules/@a/clock/package.json": `{"version":"1.2.3","bin":` + bin + `}`,
			"node_modules/@a/clock/a.js": "#!/usr/bin/env node\n", "node_modules/@a/clock/b.js": "", "node_modules/@a/clock/elf": "\x7fELF"}
	}
	python := files{
		".venv/lib/python3.12/site-packages/my_clock-1.2.dist-info/RECORD":     "../../../bin/my-clock,sha256=x,1\r\n../../../bin/tick,,\r\nmy_clock/a.py,,\r\n",
		".venv/lib/python3.12/site-packages/my_clock_lib-9.0.dist-info/RECORD": "../../../bin/other,,\n",
		".venv/bin/my-clock": "#!/bin/sh\n'''exec' python\n", ".venv/bin/tick": "#!/bin/sh\nexec x\n",
	}
	for _, c := range []struct {
		source, command string
		installed       files
		want            string
	}{
		{"npm:@a/clock", "", node(`"./a.js"`), "1.2.3 [{runtime} /app/node_modules/@a/clock/a.js] <nil>"},
		{"npm:@a/clock", "", node(`{"x":"a.js","clock":"b.js"}`), "/clock/b.js] <nil>"},
		{"npm:@a/clock", "", node(`{"x":"a.js","y":"a.js"}`), "/clock/a.js] <nil>"},
		{"npm:@a/clock", "y", node(`{"x":"a.js","y":"elf"}`), "[/app/node_modules/@a/clock/elf] <nil>"},
		{"npm:@a/clock", "", node(`"../../../b.js"`), "/app/node_modules/@a/clock/b.js] <nil>"},
		{"npm:@a/clock", "", node(`{"x":"a.js","y":"b.js"}`), "has several commands; choose one with --command: x, y"},
		{"npm:@a/clock", "z", node(`"a.js"`), "has no command z"},
		{"npm:@a/clock", "", node(`null`), "may be a library"},
		{"npm:@a/clock", "", node(`"gone.js"`), "published without it"},
		{"pypi:My.Clock[x]>=1", "", python, "1.2 [/app/.venv/bin/python /app/.venv/bin/my-clock] <nil>"},
		{"pypi:my-clock", "tick", python, "1.2 [/app/.venv/bin/tick] <nil>"},
	} {
		source, err := deployment.ParseSource(c.source)
		if err != nil {
			t.Fatal(err)
		}
		source.Command = c.command
		tree := fstest.MapFS{}
		write := func(f files) {
			for name, text := range f {
				tree[name] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		write(published.Project(source))
		p, err := plan.Detect(tree, plan.Options{})
		if err != nil {
			t.Fatal(err)
		}
		published.Adapt(&p, source)
		write(c.installed)
		e, err := plan.Resolve(tree, p)
		if got := fmt.Sprintf("%s %v %v", e.Version, e.Args, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", source, got, c.want)
		}
	}
}
