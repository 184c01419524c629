package toolchain

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

const probeTimeout = 20 * time.Second

// candidate is a runtime that was found on the host.
type candidate struct {
	Program
	version   pep440.Version // orders Node's releases as well as Python's
	isDefault bool           // the first on PATH
}

// finder discovers one runtime. Every search looks at the file system again,
// which takes about a millisecond, and runs only executables that are new or
// changed; so an install or an upgrade is noticed with no restart.
type finder struct {
	name    string
	files   []string        // what the executable may be called
	folders func() []string // patterns for where to look after PATH
	// probe gives the arguments that make the runtime print its version and its real path, a line each.
	probe func() []string
	log   *slog.Logger

	mu     sync.Mutex
	probed map[executable]candidate
	logged []string
}

type executable struct {
	path           string
	size, modified int64
}

// find returns the host's runtimes, newest first.
func (f *finder) find(ctx context.Context) ([]candidate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	files := executables(pathFolders(), f.files)
	onPath := len(files)
	files = append(files, executables(expand(f.folders()), f.files[:1])...)
	f.probeNew(ctx, files)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	var all []candidate
	for i, file := range files {
		c, ok := f.probed[file]
		if ok && c.Path != "" && !slices.ContainsFunc(all, func(o candidate) bool { return o.Path == c.Path }) {
			c.isDefault = i < onPath && len(all) == 0
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return b.version.Compare(a.version) })
	if f.name == "python" {
		all = slices.DeleteFunc(all, func(c candidate) bool { return !supportedPython(c) && !c.isDefault })
	}
	if found := versions(all); f.logged == nil || !slices.Equal(found, f.logged) {
		f.logged = found
		f.log.Info("found "+f.name, "operation", f.name+"_versions_discovered", "versions", found, "total_count", len(found))
	}
	return all, nil
}

func (f *finder) probeNew(ctx context.Context, files []executable) {
	if f.probed == nil {
		f.probed = map[executable]candidate{}
	}
	var fresh []executable
	for _, file := range files {
		if _, ok := f.probed[file]; !ok && !slices.Contains(fresh, file) {
			fresh = append(fresh, file)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found := make([]candidate, len(fresh))
	var wg sync.WaitGroup
	for i, file := range fresh {
		wg.Go(func() { found[i] = f.identify(ctx, file.path) })
	}
	wg.Wait()
	for i, file := range fresh {
		// One that only ran out of time gets another try.
		if found[i].Path != "" || ctx.Err() == nil {
			f.probed[file] = found[i]
		}
	}
}

// identify returns the zero candidate for what is not a usable runtime.
func (f *finder) identify(ctx context.Context, path string) candidate {
	// Node starts sooner without certificates to parse, and Go must speak for itself, not for another version.
	quiet := []string{"NODE_OPTIONS=", "NODE_EXTRA_CA_CERTS=", "GOTOOLCHAIN=local", "GOROOT="}
	out, err := output(ctx, probeTimeout, quiet, append([]string{path}, f.probe()...)...)
	if err != nil {
		f.log.Debug("not a usable "+f.name, "path", path, "error", err)
		return candidate{}
	}
	number, real, _ := strings.Cut(out, "\n")
	number, real = strings.TrimSpace(number), strings.TrimSpace(real)
	program := Program{Name: f.name, Version: number, Path: real, Dirs: installation(real)}
	if f.name == "go" {
		program = goProgram(number, real)
	}
	version, err := pep440.Parse(program.Version)
	if err != nil || !filepath.IsAbs(real) {
		f.log.Debug("not a usable "+f.name, "path", path, "output", out)
		return candidate{}
	}
	return candidate{Program: program, version: version}
}

func executables(folders, names []string) []executable {
	var files []executable
	for _, dir := range folders {
		for _, name := range names {
			path := filepath.Join(dir, exe(name))
			info, err := os.Stat(path)
			if err != nil || info.IsDir() {
				continue
			}
			if real, err := filepath.EvalSymlinks(path); err == nil {
				files = append(files, executable{real, info.Size(), info.ModTime().UnixNano()})
			}
		}
	}
	return files
}

// line is the part of a version that native modules depend on: 3.12 for Python, 22 for Node.
func line(name, version string) string {
	parts, keep := strings.Split(version, "."), 1
	if name == "python" {
		keep = 2
	}
	return strings.Join(parts[:min(keep, len(parts))], ".")
}

func closest(all []candidate, name, version string) (Program, bool) {
	i := slices.IndexFunc(all, func(c candidate) bool { return c.Version == version })
	if i < 0 {
		i = slices.IndexFunc(all, func(c candidate) bool { return line(name, c.Version) == line(name, version) })
	}
	if i < 0 {
		return Program{}, false
	}
	return all[i].Program, true
}

func versions(all []candidate) []string {
	list := make([]string, len(all))
	for i, c := range all {
		list[i] = c.Version
	}
	return list
}

func describe(all []candidate) string {
	if len(all) == 0 {
		return "none"
	}
	return strings.Join(slices.Compact(versions(all)), ", ")
}
