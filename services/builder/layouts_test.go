package builder_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestADependencyThatTheLockLacksIsInstalled(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{
		"pyproject.toml": "[project]\nname = 'a'\nversion = '1'\ndependencies = ['six', 'iniconfig']", "main.py": "",
		"uv.lock": "[[package]]\nname = 'a'\ndependencies = [{ name = 'six' }]\n[[package]]\nname = 'six'\nversion = '1.15.0'",
	}))
	wantFiles(t, r.layers(d)[1], ".venv/lib/*/*/six-1.15.0.*", ".venv/lib/*/*/iniconfig")
}

func TestRequirementsFrozenOnWindowsAreInstalled(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{"requirements.txt": "\ufeff-r base.txt # é\r\npywin32==306\r\n", "base.txt": "\ufeffsix==1.16.0\r\n", "main.py": ""}))
	wantFiles(t, r.layers(d)[1], ".venv/lib/*/*/six.py")
}

func TestProgramsOutOfAServersSightFailBeforeTheInstall(t *testing.T) {
	hidden := t.TempDir()
	must(t, os.WriteFile(filepath.Join(hidden, "only-on-the-host"), []byte("#!/bin/sh\n"), 0o755))
	t.Setenv("PATH", os.Getenv("PATH")+":"+hidden)
	r := start(t, builder.Config{})
	needing := func(programs string) deployment.Deployment {
		return r.build(source(t, map[string]string{"requirements.txt": "", "main.py": "", "slipway.toml": "programs = " + programs}))
	}
	r.wantFailure(needing(`["sed", "only-on-the-host", "nowhere"]`), deployment.Installing, "lists only-on-the-host, nowhere, which")
	r.layers(needing(`["sed"]`))
}

func TestAPythonServerMayLogBesideItsCode(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	const logging = "import logging, os\nlogging.basicConfig(filename='a.log')\nlogging.error('kept')\nassert 'kept' in open(os.environ['HOME'] + '/a.log').read()\n"
	d := r.build(source(t, map[string]string{"requirements.txt": "six", "main.py": logging + greeter + "main()"}))
	r.wantGreeting(d, r.layers(d))
}

func TestALockThatConflictsWithANewDependencyGivesWay(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{
		"pyproject.toml": "[tool.poetry.dependencies]\npython-dateutil = '2.8.2'", "main.py": "",
		"poetry.lock": "[[package]]\nname = 'six'\nversion = '1.4.1'",
	}))
	wantFiles(t, r.layers(d)[1], ".venv/lib/*/*/dateutil", "!.venv/lib/*/*/six-1.4.1*")
}
