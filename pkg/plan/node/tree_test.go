package node_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-mcp/slipway/pkg/plan/node"
)

// installed is a tree of package.json files by folder. A text that begins with "->" makes the folder a link.
func installed(packages map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for dir, text := range packages {
		if target, ok := strings.CutPrefix(text, "->"); ok {
			fsys[dir] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			fsys[strings.TrimPrefix(dir+"/package.json", "./")] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return fsys
}

func workspace() *node.Tree {
	return node.NewTree(installed(map[string]string{
		".":                             `{"devDependencies": {"lint": "1"}}`,
		"server":                        `{"dependencies": {"lib": "*", "loop": "*"}, "devDependencies": {"@dev/tsc": "1", "tsx": "1"}}`,
		"lib":                           `{"dependencies": {"a": "1"}, "scripts": {"postinstall": "x"}}`,
		"node_modules/lib":              "->../lib",
		"node_modules/loop":             "->loop",
		"node_modules/a":                `{"dependencies": {"b": "2"}, "peerDependencies": {"peer": "1"}}`,
		"node_modules/a/node_modules/b": `{"dependencies": {"c": "1"}, "scripts": {"install": "x"}}`,
		"node_modules/b":                `{}`,
		"node_modules/c":                `{"dependencies": {"a": "1"}}`,
		"node_modules/peer":             `{}`,
		"node_modules/lint":             `{}`,
		"node_modules/tsx":              `{}`,
		"node_modules/@dev/tsc":         `{"scripts": {"postinstall": "x"}}`,
		"node_modules/.generated":       `{}`,
	}))
}

func TestPruningKeepsWhatTheServerCanReach(t *testing.T) {
	got := workspace().Unneeded([]string{"node_modules"}, "server", []string{"tsx"})
	want := []string{"node_modules/@dev/tsc", "node_modules/b", "node_modules/lint", "node_modules/loop"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestInstallScriptsAreThoseOfDependenciesAndNotOfMembers(t *testing.T) {
	if got := workspace().WithInstallScripts([]string{"node_modules", "server/node_modules"}); !slices.Equal(got, []string{"@dev/tsc", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestATreeMayLackWhatIsLockedOnlyAsAnOptionalPeer(t *testing.T) {
	const a, root = `"version": "1.0.0", "peerDependencies": {"b": "2"}`, `{"dependencies": {"a": "1", "b": "1"}}`
	for marks, matches := range map[string]bool{`"peer": true, "optional": true`: true, `"extraneous": true`: true, `"peer": true`: false} {
		fsys := installed(map[string]string{".": root, "node_modules/a": "{" + a + "}", "node_modules/b": `{"version": "1.0.0"}`})
		fsys["package-lock.json"] = &fstest.MapFile{Data: []byte(`{"packages": {"": ` + root + `, "node_modules/a": {` + a + `},
			"node_modules/b": {"version": "1.0.0"}, "node_modules/a/node_modules/b": {"version": "2.0.0", ` + marks + `}}}`)}
		if err := node.NewTree(fsys).Matches("package-lock.json"); (err == nil) != matches {
			t.Errorf("%s: %v", marks, err)
		}
	}
}

func TestATreeMatchesItsLockfileByWhatEachPackageResolves(t *testing.T) {
	const lock = `{"packages": {
		"": {"dependencies": {"a": "1"}, "optionalDependencies": {"mac": "1"}},
		"node_modules/a": {"version": "1.0.0", "dependencies": {"b": "*"}, "peerDependencies": {"peer": "*"}},
		"node_modules/b": {"version": "2.0.0"},
		"node_modules/mac": {"version": "1.0.0", "optional": true}}}`
	const root = `{"dependencies": {"a": "1"}, "optionalDependencies": {"mac": "1"}}`
	for want, more := range map[string]map[string]string{
		"":                          {"node_modules/a/node_modules/b": `{"version": "2.0.0"}`},
		"but was not installed":     {},
		"but 2.0.1 was installed":   {"node_modules/b": `{"version": "2.0.0"}`, "node_modules/a/node_modules/b": `{"version": "2.0.1"}`},
		"peer was installed but is": {"node_modules/b": `{"version": "2.0.0"}`, "node_modules/peer": `{"version": "1.0.0"}`},
		"is out of date":            {".": `{"dependencies": {"new": "1"}}`},
	} {
		if more["."] == "" {
			more["."] = root
		}
		more["node_modules/a"] = `{"version": "1.0.0", "dependencies": {"b": "*"}, "peerDependencies": {"peer": "*"}}`
		fsys := installed(more)
		fsys["package-lock.json"] = &fstest.MapFile{Data: []byte(lock)}
		err := node.NewTree(fsys).Matches("package-lock.json")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
