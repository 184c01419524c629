package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

func inBothModes(t *testing.T, test func(*testing.T, *Host)) {
	t.Run("isolated", func(t *testing.T) { test(t, openHost(t, Config{})) })
	t.Run("disabled", func(t *testing.T) { test(t, openHost(t, Config{Disabled: true})) })
}

// Each script's sleep holds the output open, so reading to its end shows that the whole tree is gone.
func TestTreeEndsWithItsProgramOrOnRequest(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *Host) {
		for _, c := range []struct {
			script string
			end    func(*Process)
			code   int
		}{
			{"sleep 600 & echo up; exit 3", func(*Process) {}, 3},
			{"trap 'exit 7' TERM; sleep 600 & echo up; wait", (*Process).Terminate, 7},
			{"trap '' TERM; sleep 600 & echo up; wait", (*Process).Kill, 137},
			{"sleep 600 & echo up; wait", func(*Process) { must(t, h.Close()) }, 137},
		} {
			p, r := start(t, h, c.script, Spec{})
			await(t, r, "up")
			c.end(p)
			if _, err := io.ReadAll(r); err != nil || p.Exit() != (Exit{Code: c.code}) {
				t.Errorf("%s: %v, %+v, want code %d", c.script, err, p.Exit(), c.code)
			}
			p.Terminate()
			p.Kill()
		}
		if _, err := h.Start(Spec{Args: []string{"/bin/true"}}); err == nil {
			t.Error("a closed host started a program")
		}
	})
}

func TestConcurrentStartsEndedAtOnceLeakNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, h *Host) {
		open := func() int { return len(numbered("/proc/self/fd")) }
		before := open()
		var all sync.WaitGroup
		for range 30 {
			all.Go(func() {
				p, err := h.Start(Spec{Args: []string{"/bin/sleep", "600"}})
				if err != nil {
					t.Error(err)
					return
				}
				p.Kill()
				<-p.Done()
			})
		}
		all.Wait()
		// The reaper holds a descriptor now and then.
		if !eventually(func() bool { return open() <= before }) {
			t.Errorf("%d descriptors before, %d after", before, open())
		}
	})
}

func TestBadSpecsAreRefusedWithoutShowingValues(t *testing.T) {
	h, command := openHost(t, Config{}), []string{"/bin/true"}
	for want, spec := range map[string]Spec{
		"no command":     {},
		"NAME=value":     {Args: command, Env: []string{"hush"}},
		`"A" holds a NU`: {Args: command, Env: []string{"A=hush\x00--bind"}},
		"128 KB":         {Args: command, Env: []string{"A=" + strings.Repeat("hush", 32<<10)}},
		"working folder": {Args: command, Dir: "/\x00--bind"},
		"no such file":   {Args: command, Mounts: []Mount{{Source: t.TempDir() + "/missing", Target: "/m"}}},
		"absolute path":  {Args: command, Mounts: []Mount{{Source: t.TempDir(), Target: "m"}}},
	} {
		if _, err := h.Start(spec); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestDisabledReplacesTargetsBySources(t *testing.T) {
	h := openHost(t, Config{Disabled: true})
	v, err := h.Volume(t.TempDir()+"/v", 1)
	must(t, err)
	defer v.Close()
	spec := Spec{
		Args: []string{"/app/main.js", "/apple"}, Dir: "/app", Env: []string{"LIST=/app/lib/x:/opt:/app"},
		Mounts: []Mount{{Source: v.Path, Target: "/app"}, {Source: "/deps", Target: "/app/lib"}},
	}
	expect(t, h, "echo 123 >f; echo $0 $1 $LIST", spec, v.Path+"/main.js /apple /deps/x:/opt:"+v.Path)
	if v.Used() != 4 || v.Full() {
		t.Errorf("used %d, full %v", v.Used(), v.Full())
	}
	if p, _ := start(t, h, "true", Spec{}); !errors.Is(p.Freeze(), errors.ErrUnsupported) {
		t.Error("a plain process was frozen")
	}
}

func TestDisabledKeepsTheQuotaWithTmpfs(t *testing.T) {
	v, err := openHost(t, Config{Disabled: true, Tmpfs: true}).Volume(t.TempDir()+"/v", int64(os.Getpagesize()))
	must(t, err)
	defer v.Close()
	if err := v.Root.WriteFile("f", make([]byte, 1<<20), 0o644); err == nil || !v.Full() {
		t.Errorf("wrote past the quota: %v", err)
	}
}

func TestLargestNamesFoldersAndPackages(t *testing.T) {
	kib := func(n int) *fstest.MapFile { return &fstest.MapFile{Data: make([]byte, n<<10)} }
	fsys := fstest.MapFS{
		"node_modules/@a/b/x": kib(50), "node_modules/c/node_modules/d/x": kib(40), "dist/a": kib(10), "dist/b/c": kib(20),
		".venv/lib/site-packages/e/x": kib(20), "README": kib(1), "node_modules/@file": kib(1),
	}
	want := "node_modules/@a/b 50 KiB, node_modules/c 40 KiB, dist 30 KiB, .venv/lib/site-packages/e 20 KiB"
	if got := Largest(fsys, 4); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
