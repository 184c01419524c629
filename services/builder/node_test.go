package builder_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/services/builder"
)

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
