//go:build unix

package toolchain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// emptyHost gives the test a home of its own, and a PATH of the named folders in it.
func emptyHost(t *testing.T, path ...string) string {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	for _, name := range strings.Fields("PYENV_ROOT XDG_DATA_HOME UV_PYTHON_INSTALL_DIR ASDF_DATA_DIR NVM_DIR FNM_DIR VOLTA_HOME NODENV_ROOT UV_DEFAULT_INDEX UV_INDEX_URL PIP_INDEX_URL") {
		t.Setenv(name, "")
	}
	for i := range path {
		path[i] = filepath.Join(home, path[i])
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", strings.Join(path, ":"))
	return home
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

// interpreter writes a program that answers the probe, and counts its runs beside itself.
func interpreter(t *testing.T, path, version string) string {
	write(t, path, fmt.Sprintf("#!/bin/sh\nprintf x >> \"$0.runs\"\necho %s\necho \"$0\"\n", version))
	return path
}

func event(t *testing.T, logs *bytes.Buffer, operation string) map[string]any {
	t.Helper()
	for line := range strings.Lines(logs.String()) {
		var fields map[string]any
		if json.Unmarshal([]byte(line), &fields) == nil && fields["operation"] == operation {
			return fields
		}
	}
	t.Fatalf("no %s in:\n%s", operation, logs)
	return nil
}

func TestFindsPythonsOnPathInPyenvAndInUVButNoShims(t *testing.T) {
	home := emptyHost(t, ".pyenv/shims", "bin")
	interpreter(t, home+"/.pyenv/shims/python3", "3.13.9")
	system := interpreter(t, home+"/bin/python3.11", "3.11.2")
	if err := os.Symlink(system, home+"/bin/python3"); err != nil {
		t.Fatal(err)
	}
	write(t, home+"/bin/python", "#!/bin/sh\nexit 1\n")
	interpreter(t, home+"/.pyenv/versions/3.7.16/bin/python3", "3.7.16")
	interpreter(t, home+"/.pyenv/versions/3.9.18/bin/python3", "3.9.18")
	managed := home + "/.local/share/uv/python/cpython-3.12.4-linux-x86_64-gnu"
	interpreter(t, managed+"/bin/python3", "3.12.4")
	write(t, managed+"/lib/os.py", "")
	write(t, managed+"/pip.conf", "")

	var logs bytes.Buffer
	tc := New(Config{Dir: t.TempDir(), Log: slog.New(slog.NewJSONHandler(&logs, nil))})
	got, reason, err := tc.Select(t.Context(), "python", []string{">=3.10"}, nil)
	want := Program{"python", "3.12.4", managed + "/bin/python3", []string{managed + "/bin", managed + "/lib"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	found := event(t, &logs, "python_versions_discovered")
	if got := fmt.Sprint(found["versions"], found["total_count"]); got != "[3.12.4 3.11.2 3.9.18] 3" {
		t.Errorf("discovered %s", got)
	}
	chosen := event(t, &logs, "python_version_selection_complete")
	for key, want := range map[string]string{
		"selected_version": "3.12.4", "selected_path": want.Path, "reason": reason,
		"alternatives": "[3.11.2]", "skipped": "[3.9.18: not allowed by >=3.10]",
	} {
		if got := fmt.Sprint(chosen[key]); got != want {
			t.Errorf("%s = %s, want %s", key, got, want)
		}
	}
	if _, ok := chosen["duration_ms"].(float64); !ok {
		t.Error("no duration_ms")
	}
}

func TestRunsEachInterpreterOnceYetNoticesChanges(t *testing.T) {
	home := emptyHost(t, "bin")
	node := interpreter(t, home+"/bin/node", "20.1.0")
	tc := New(Config{Dir: t.TempDir()})
	if _, _, err := tc.Select(t.Context(), "node", []string{"22"}, nil); err == nil || !strings.Contains(err.Error(), "no Node fits 22 (the host has 20.1.0); install") {
		t.Errorf("got %v", err)
	}
	interpreter(t, home+"/.nvm/versions/node/v22.3.0/bin/node", "22.3.0")
	if p, _, err := tc.Select(t.Context(), "node", []string{"22"}, nil); p.Version != "22.3.0" {
		t.Errorf("after nvm install: %+v, %v", p, err)
	}
	if runs, _ := os.ReadFile(node + ".runs"); len(runs) != 1 {
		t.Errorf("node ran %d times", len(runs))
	}
	interpreter(t, node, "24.10.0")
	if p, _, err := tc.Select(t.Context(), "node", nil, nil); p.Version != "24.10.0" {
		t.Errorf("after an upgrade: %+v, %v", p, err)
	}
}

func TestRuntimeKeepsToItsVersionOrItsLine(t *testing.T) {
	home := emptyHost(t)
	for _, version := range []string{"3.12.1", "3.12.9", "3.13.0"} {
		interpreter(t, home+"/.pyenv/versions/"+version+"/bin/python3", version)
	}
	tc := New(Config{Dir: t.TempDir()})
	for version, want := range map[string]string{"3.12.1": "3.12.1", "3.12.4": "3.12.9"} {
		if p, err := tc.Runtime(t.Context(), "python", version); p.Version != want {
			t.Errorf("%s: got %+v, %v", version, p, err)
		}
	}
	if _, err := tc.Runtime(t.Context(), "python", "3.11.7"); err == nil || !strings.Contains(err.Error(), "needs python 3.11, and the host has 3.13.0, 3.12.9, 3.12.1") {
		t.Errorf("got %v", err)
	}
}

func TestTheHostsRealProgramsRun(t *testing.T) {
	tc := New(Config{})
	tc.Warm(t.Context())
	check := func(p Program, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), p.Path, "--version").Output()
		if err != nil || p.Version == "" || !slices.Contains(strings.Fields(strings.TrimPrefix(string(out), "v")), p.Version) {
			t.Errorf("%+v says %q, %v", p, out, err)
		}
	}
	for _, name := range []string{"node", "python"} {
		p, _, err := tc.Select(t.Context(), name, nil, nil)
		check(p, err)
	}
	for _, name := range []string{"npm", "bun", "uv"} {
		check(tc.Tool(t.Context(), name))
	}
}
