package builder_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/services/builder"
)

func TestExamplesBuildAndAnswer(t *testing.T) {
	const packages = ".venv/lib/python*/site-packages/"
	for name, c := range map[string]struct{ application, dependencies []string }{
		"hello":          {[]string{"dist/index.js", "!node_modules/*", "!.slipway/*"}, []string{"node_modules/zod", "!node_modules/typescript", "!node_modules/@types/*", "!dist"}},
		"node-plain":     {[]string{"index.js", "!bun.lock"}, []string{"node_modules/zod", "!index.js"}},
		"python-package": {[]string{".slipway/site/hello_package/__pycache__/*.pyc", "!.venv/*"}, []string{packages + "mcp-2.*", "!" + packages + "*hello*"}},
		"python-script":  {[]string{"server.py", "!.slipway/*"}, []string{packages + "mcp/__pycache__/*.pyc"}},
		"python-legacy":  {[]string{"main.py"}, []string{packages + "mcp-1.*"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, builder.Config{})
			d := r.build(example(name))
			layers := r.layers(d)
			wantFiles(t, layers[0], c.application...)
			wantFiles(t, layers[1], c.dependencies...)
			if log := r.log(d); strings.Contains(log, "$ npm") || strings.Contains(log, "another way") {
				t.Errorf("took a slow path:\n%s", log)
			}
			r.wantGreeting(d, layers)
		})
	}
}

func TestWithoutASandboxAReleaseRunsFromAnotherFolder(t *testing.T) {
	for _, name := range []string{"hello", "python-package"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, builder.Config{Host: openHost(t, true)})
			d := r.build(example(name))
			r.wantGreeting(d, r.layers(d))
		})
	}
}
