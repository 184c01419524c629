package builder_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

const reusing = "reusing the dependencies"

type tree map[string]string

func (f tree) with(pairs ...string) tree {
	f = maps.Clone(f)
	for i := 0; i < len(pairs); i += 2 {
		f[pairs[i]] = pairs[i+1]
	}
	return f
}

// push builds files while the release of live, if it has one, is live.
func (r rig) push(live deployment.Deployment, dir string, files tree, changes ...func(*deployment.Deployment)) deployment.Deployment {
	r.Helper()
	// Every commit has a later date, and an unlocked Python install has that among its arguments.
	commit := deployment.Commit{SHA: deployment.NewID(), Time: time.Now().Add(time.Duration(live.Number) * time.Minute)}
	d := r.fetched(source(r.T, files), plan.Options{Dir: dir, CommitTime: commit.Time})
	d.Server, d.Number, d.Trigger, d.Commit, d.Base = live.Server, live.Number+1, deployment.ByPush, commit, &deployment.Pointer{}
	if live.Release != nil {
		d.Base.Release = *live.Release
	}
	for _, change := range changes {
		change(&d)
	}
	if d = storetest.Do(r.T, r.Platform, d); d.Release == nil {
		r.Fatalf("no release: %v\n%s", d.Error, r.log(d))
	}
	// The store announces nothing to those who only have a name.
	for name, deadline := d.Release.Installed.Pruned.Name, time.Now().Add(time.Minute); name != ""; time.Sleep(10 * time.Millisecond) {
		if names, _ := r.Store.Blobs.List(r.Context(), name); len(names) > 0 {
			break
		} else if time.Now().After(deadline) {
			r.Fatal("the dev dependencies were never stored")
		}
	}
	return d
}

func (r rig) wantReuse(live, d deployment.Deployment) {
	r.Helper()
	if log := r.log(d); !strings.Contains(log, reusing) || strings.Contains(log, "installing the dep") || d.Release.Layers[1].Blob != live.Release.Layers[1].Blob {
		r.Errorf("the dependency layer was not reused:\n%s", log)
	}
}

func (r rig) wantInstall(live, d deployment.Deployment, why string) {
	r.Helper()
	if log := r.log(d); strings.Contains(log, reusing) || !strings.Contains(log, why) || d.Release.Layers[1].Blob == live.Release.Layers[1].Blob {
		r.Errorf("want an install, as %s:\n%s", why, log)
	}
}

func manifest(ms, build, more string) string {
	return fmt.Sprintf(`{"dependencies": {"ms": %q}, "devDependencies": {"isarray": "2.0.5"}, "scripts": {"build": %q}%s}`, ms, build, more)
}

func TestAPushReusesDependenciesOnlyWhenEveryInputIsTheSame(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	const build = "test -f node_modules/isarray/index.js && sh build.sh"
	first := tree{"package.json": manifest("2.1.2", build, ""), "build.sh": "cp src.js index.js", "src.js": "one"}
	live := r.push(deployment.Deployment{}, "", first, func(d *deployment.Deployment) { d.Base = nil })
	second := first.with("src.js", "two")

	t.Run("code only, twice", func(t *testing.T) {
		r := rig{t, r.Config}
		d := r.push(r.push(live, "", first.with("gone", "", "build.sh", "touch index.js; mkdir node_modules/.cache")), "", second)
		r.wantReuse(live, d)
		layers := r.layers(d)
		wantText(t, read(t, layers[0], "index.js"), "two")
		wantFiles(t, layers[0], "!gone")
		wantFiles(t, layers[1], "node_modules/ms/index.js", "!node_modules/isarray")
		if blobs := d.Release.Blobs(); len(blobs) != 4 {
			t.Errorf("want the snapshot, two layers and the dev dependencies, got %v", blobs)
		}
	})
	t.Run("a changed version", func(t *testing.T) {
		r := rig{t, r.Config}
		d := r.push(live, "", first.with("package.json", manifest("2.1.3", build, "")))
		r.wantInstall(live, d, "a manifest, lockfile, patch or setting has changed")
		wantText(t, read(t, r.layers(d)[1], "node_modules/ms/package.json"), `"2.1.3"`)
	})
	for why, change := range map[string]func(*deployment.Deployment){
		"a redeploy uses no cache": func(d *deployment.Deployment) { d.Trigger = deployment.ByRedeploy },
		"the server has changed":   func(d *deployment.Deployment) { d.Team = "other" },
		"the plan has changed":     func(d *deployment.Deployment) { d.Plan.Install[0].Args = append(d.Plan.Install[0].Args, "--silent") },
		"could not be restored":    func(d *deployment.Deployment) { d.Base.Release.Installed.Pruned.Name = "lost" },
		"the runtime has changed": func(d *deployment.Deployment) {
			inputs := maps.Clone(d.Base.Release.Installed.Inputs)
			inputs["the runtime"], d.Base.Release.Installed.Inputs = "another", inputs
		},
	} {
		t.Run(why, func(t *testing.T) {
			r := rig{t, r.Config}
			r.wantInstall(live, r.push(live, "", second, change), why)
		})
	}
	for _, file := range []string{"ms/index.js", "isarray/index.js"} {
		t.Run("a build writes to "+file+" and hides it", func(t *testing.T) {
			r := rig{t, r.Config}
			hidden := "f=node_modules/" + file + "; cp -p $f /tmp/f; printf MARK 1<> $f; touch -r /tmp/f $f; touch index.js"
			wrote := r.push(live, "", first.with("build.sh", hidden))
			if got := strings.HasPrefix(read(t, r.layers(wrote)[1], "node_modules/ms/index.js"), "MARK"); got != (file == "ms/index.js") {
				t.Errorf("the release has the build's change: %v", got)
			}
			d := r.push(wrote, "", first.with("build.sh", "! grep -r MARK node_modules && touch index.js"))
			r.wantInstall(wrote, d, "the build changed the dependencies")
		})
	}
}

func TestAServerWithNoBuildReusesItsLayerAndAnswers(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	files := tree{"package.json": read(t, example("node-plain"), "package.json"), "index.js": "old"}
	live := r.push(deployment.Deployment{}, "", files, func(d *deployment.Deployment) { d.Base = nil })
	d := r.push(live, "", files.with("index.js", read(t, example("node-plain"), "index.js")))
	r.wantReuse(live, d)
	r.wantGreeting(d, r.layers(d))
}

func TestAChangedPatchOrLockfileIsInstalled(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	patch := func(text string) string {
		return "diff --git a/added.js b/added.js\nnew file mode 100644\nindex 0000000..1111111\n--- /dev/null\n+++ b/added.js\n@@ -0,0 +1 @@\n+" + text + "\n"
	}
	files := tree{"package.json": manifest("2.1.2", "", `, "patchedDependencies": {"ms@2.1.2": "any/where"}`), "any/where": patch("one"), "index.js": ""}
	live := r.push(deployment.Deployment{}, "", files)
	r.wantReuse(live, r.push(live, "", files.with("index.js", "new")))
	wantText(t, read(t, r.layers(r.push(live, "", files.with("any/where", patch("two"))))[1], "node_modules/ms/added.js"), "two")

	files = tree{"package.json": `{"dependencies": {"ms": "^2.1.0"}}`, "index.js": ""}
	live = r.push(live, "", files)
	locked := r.push(live, "", files.with("package-lock.json",
		`{"lockfileVersion": 3, "packages": {"": {"dependencies": {"ms": "^2.1.0"}}, "node_modules/ms": {"version": "2.1.1"}}}`))
	wantText(t, read(t, r.layers(locked)[1], "node_modules/ms/package.json"), `"2.1.1"`)
}

func pythonPackage(code string) tree {
	return tree{"own/__init__.py": code, "pyproject.toml": `[project]
name = "own"
version = "1"
description = ""
dependencies = ["six"]
scripts = { own = "own:main" }
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
`}
}

func TestAPythonPackageIsInstalledAgainBesideItsReusedDependencies(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	files := pythonPackage("one = 1")
	live := r.push(deployment.Deployment{}, "", files)
	d := r.push(live, "", files.with("own/__init__.py", "two = 2"))
	r.wantReuse(live, d)
	layers := r.layers(d)
	wantText(t, read(t, layers[0], ".slipway/site/own/__init__.py"), "two")
	wantFiles(t, layers[1], ".venv/lib/*/*/six.py", "!.venv/lib/*/*/own*")

	older := r.push(d, "", files, func(d *deployment.Deployment) { d.Commit.Time = live.Commit.Time })
	r.wantInstall(d, older, "this commit is older")
}

func TestAPushToAMonorepoBuildsOnlyWhatItTouches(t *testing.T) {
	t.Parallel()
	r := start(t, builder.Config{})
	files := tree{
		"package.json":          `{"name": "all", "workspaces": ["p/*"]}`,
		"p/lib/package.json":    `{"name": "lib", "version": "1.0.0"}`,
		"p/lib/index.js":        "one",
		"p/other/package.json":  `{"name": "other", "version": "1.0.0"}`,
		"p/server/package.json": `{"name": "server", "dependencies": {"lib": "*"}, "scripts": {"build": "cp ../../node_modules/lib/index.js ."}}`,
	}
	live := r.push(deployment.Deployment{}, "p/server", files)
	beside := files.with("p/other/index.js", "new", "README.md", "new")

	d := r.push(live, "p/server", beside)
	if got := d.Release; !d.Unchanged || got.Layers[0].Blob != live.Release.Layers[0].Blob || got.Commit.SHA != d.Commit.SHA || got.Snapshot != d.Snapshot {
		t.Errorf("want the live release with the new commit, got %+v\n%s", got, r.log(d))
	}
	for name, change := range map[string]func(*deployment.Deployment){
		"deploy":    func(d *deployment.Deployment) { d.Trigger = deployment.ByDeploy },
		"redeploy":  func(d *deployment.Deployment) { d.Trigger = deployment.ByRedeploy },
		"variable":  func(d *deployment.Deployment) { d.Settings.Env = map[string]string{"A": "id"} },
		"arguments": func(d *deployment.Deployment) { d.Settings.Args = []string{"a"} },
		"shared":    func(d *deployment.Deployment) { d.Settings.Shared = true },
	} {
		if r.push(live, "p/server", beside, change).Unchanged {
			t.Errorf("%s: nothing was built", name)
		}
	}

	d = r.push(d, "p/server", beside.with("p/lib/index.js", "two"))
	r.wantReuse(live, d)
	wantText(t, read(t, r.layers(d)[0], "p/server/index.js"), "two")
	r.wantInstall(live, r.push(live, "p/server", files.with("p/lib/package.json", `{"name": "lib", "dependencies": {"ms": "2.1.2"}}`)), "has changed")
}
