package builder_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/services/builder"
)

func TestNodeLayoutsBuildAndAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ runtime, ran string }{
		"node-bun":        {"bun", "entry: main.ts"},
		"node-bundle":     {"node", "entry: server/main.js"},
		"node-native":     {"node", "gyp info ok"},
		"node-typescript": {"node", "entry: src/index.ts"},
		"node-workspace":  {"node", "$ yarn@1 install --frozen-lockfile"},
		"node-yarn":       {"node", "$ yarn@4 install --immutable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, builder.Config{})
			d := r.build(example(name))
			r.wantGreeting(d, r.layers(d))
			if log := r.log(d); d.Release.Runtime.Name != c.runtime || !strings.Contains(log, c.ran) || strings.Contains(log, "another way") {
				t.Errorf("want %s and %q at the first try, got %s:\n%s", c.runtime, c.ran, d.Release.Runtime.Name, log)
			}
		})
	}
}

func TestScriptsSavedOnWindowsRun(t *testing.T) {
	t.Parallel()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{
		"package.json":      windows(`{"name": "My.Server", "scripts": {"build": "./make.sh"}}`),
		"slipway.toml":      windows(`start = "'./Où ça/run' Hello"` + "\n"),
		"make.sh":           windows("#!/bin/sh\ncp source.mjs 'Où ça/main.mjs'\n"),
		"source.mjs":        windows("#!/usr/bin/env node\n" + read(t, example("node-bundle"), "server/main.js")),
		"Où ça/run":         windows("#!/bin/sh\nexec './Où ça/main.mjs' \"$@\"\n"),
		"notes/shebang.txt": windows("#!kept\n"),
	}))
	layers := r.layers(d)
	wantText(t, read(t, layers[0], "notes/shebang.txt"), "\r\n")
	r.wantGreeting(d, layers)
}
