package builder_test

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-mcp/slipway/services/builder"
)

func TestAPackageSavedWithBOMAndCRLFIsInstalled(t *testing.T) {
	t.Parallel()
	const manifest = `[project]
name = "saved"
version = "1"
description = "As Notepad saves it"
scripts = { saved = "saved:main" }
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
`
	r := start(t, builder.Config{})
	saved := "\ufeff" + strings.ReplaceAll(manifest, "\n", "\r\n")
	wantFiles(t, r.layers(r.build(source(t, map[string]string{"pyproject.toml": saved, "saved/__init__.py": ""})))[0], ".slipway/site/bin/saved")
}

func TestManifestsSavedAsUTF16AreInstalled(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	for manifest, c := range map[string]struct{ text, installed string }{
		"package.json":   {`{"dependencies": {"ms": "2.1.3"}}`, "node_modules/ms"},
		"pyproject.toml": {"[project]\nname = 'a'\nversion = '1'\ndependencies = ['six']", ".venv/lib/*/*/six.py"},
	} {
		saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.text)
		must(t, err)
		wantFiles(t, r.layers(r.build(source(t, map[string]string{manifest: saved, "index.js": "", "main.py": ""})))[1], c.installed)
	}
}

func TestBytecodeHoldsWhatTheBuildPatched(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	venv := r.layers(r.build(source(t, map[string]string{
		"requirements.txt": "six", "main.py": "", "slipway.toml": `build = "sed -i '$a was_patched = 1' .venv/lib/*/*/six.py"`,
	})))[1]
	found, _ := filepath.Glob(filepath.Join(venv, ".venv/lib/*/*/__pycache__/six.*.pyc"))
	if len(found) != 1 || !strings.Contains(read(t, "", found[0]), "was_patched") {
		t.Errorf("the patch is not in %q", found)
	}
}

func TestBytecodeDoesNotDependOnFileTimes(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	app := r.layers(r.build(source(t, map[string]string{"requirements.txt": "", "main.py": "", "template.py": "{% if %}"})))[0]
	found, _ := filepath.Glob(filepath.Join(app, "__pycache__", "*.pyc"))
	// The flags follow the magic number. 1 is "hash-based, and not checked against the source".
	if len(found) != 1 || read(t, "", found[0])[4] != 1 {
		t.Errorf("want unchecked bytecode of main.py alone, got %q", found)
	}
}

// greeter is a server with no SDK, which would take seconds to compile. It needs its dependency to answer.
const greeter = `import json, six, sys
def main():
    for request in map(json.loads, sys.stdin):
        answer = {
            "initialize": {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}},
            "tools/call": {"result": {"content": [{"type": "text", "text": six.u("Hello, you!")}]}},
        }.get(request["method"], {"error": {"code": -32601, "message": "unknown"}})
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`

func TestWithoutASandboxAReleaseRunsFromAnotherFolder(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"node": example("hello"), "python": source(t, pythonPackage(greeter))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, builder.Config{Host: openHost(t, true)})
			d := r.build(dir)
			r.wantGreeting(d, r.layers(d))
		})
	}
}
