package toolchain

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

// The lines of Python 3 that discovery looks for.
const oldestPython, newestPython = 8, 20

// barePython matches a .python-version entry, as pyenv and uv write them.
var barePython = regexp.MustCompile(`^(?:c?python[-@]?)?(\d+(?:\.\d+){0,2})(?:-(?:linux|macos|windows)-.*)?$`)

// pythonFiles begins with the name that every managed installation has.
func pythonFiles() []string {
	if runtime.GOOS == "windows" {
		return []string{"python"}
	}
	names := []string{"python3", "python"}
	for minor := newestPython; minor >= oldestPython; minor-- {
		names = append(names, "python3."+strconv.Itoa(minor))
	}
	return names
}

func (t *Toolchain) pythonFolders() []string {
	data := home("XDG_DATA_HOME", ".local/share")
	uv := filepath.Join(data, "uv/python")
	if runtime.GOOS == "windows" {
		uv = filepath.Join(home("APPDATA", "AppData/Roaming"), "uv/python")
	}
	return installed(
		filepath.Join(home("PYENV_ROOT", ".pyenv"), "versions/3*"),
		filepath.Join(setting("UV_PYTHON_INSTALL_DIR", uv), "cpython-*"),
		filepath.Join(t.dir, "python/cpython-*"),
		filepath.Join(home("ASDF_DATA_DIR", ".asdf"), "installs/python/*"),
		filepath.Join(data, "mise/installs/python/*"),
	)
}

// pythonProbe looks through a virtual environment to its interpreter, and
// turns away PyPy and free-threaded builds, for which few wheels exist.
func pythonProbe() []string {
	return []string{"-I", "-c", `import os, sys
assert sys.implementation.name == "cpython" and "t" not in getattr(sys, "abiflags", ""), "not a standard CPython"
print(sys.version.split()[0].rstrip("+"))
print(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))`}
}

func pythonMinor(c candidate) int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(line("python", c.Version), "3."))
	return minor
}

func supportedPython(c candidate) bool {
	minor := pythonMinor(c)
	return oldestPython <= minor && minor <= newestPython
}

// youngPython reports whether a line is under a year old. 3.N arrives in October of 2011+N.
func youngPython(c candidate, now time.Time) bool {
	return now.Before(time.Date(2012+pythonMinor(c), time.November, 1, 0, 0, 0, 0, time.UTC))
}

func pythonConstraint(text string) (constraint, error) {
	spec := text
	if bare := barePython.FindStringSubmatch(text); bare != nil {
		spec = "==" + bare[1] + ".*"
	} else if text == "system" {
		spec = "*"
	}
	specifiers, err := pep440.NewSpecifiers(spec)
	if err != nil {
		return constraint{}, fmt.Errorf("%q is not a Python version: write one like 3.12 in .python-version, or like >=3.10 in requires-python", text)
	}
	return constraint{text, func(c candidate) bool { return specifiers.Check(c.version) }}, nil
}

// choosePython picks from all, which is sorted newest first.
func choosePython(all []candidate, constraints []constraint, now time.Time) choice {
	var ch choice
	var settled, young, others []candidate
	for _, c := range ch.allowed(all, constraints) {
		switch {
		case !supportedPython(c):
			others = append(others, c)
		case youngPython(c, now):
			young = append(young, c)
		default:
			settled = append(settled, c)
		}
	}
	system := slices.IndexFunc(others, func(c candidate) bool { return c.isDefault })
	switch {
	case len(settled) > 0:
		ch.take(settled, 0, "the newest Python whose line is over a year old", constraints)
		for _, c := range young {
			ch.skipped = append(ch.skipped, c.Version+": its line is under a year old, so wheels may lag")
		}
	case len(young) > 0:
		ch.take(young, 0, "the newest Python, since no line over a year old fits", constraints)
	case system >= 0:
		ch.take(others, system, "the system's default Python, since no other fits", constraints)
	}
	return ch
}

func (t *Toolchain) selectPython(ctx context.Context, texts []string, log *slog.Logger) (Program, string, error) {
	began := time.Now()
	constraints, err := parseConstraints(texts, pythonConstraint)
	if err != nil {
		return Program{}, "", err
	}
	all, err := t.python.find(ctx)
	if err != nil {
		return Program{}, "", err
	}
	ch := choosePython(all, constraints, began)
	if ch.selected == nil {
		log.Info("no Python on the host fits, so uv installs one", "constraints", texts)
		installed, err := t.installPython(ctx, constraints, began)
		if err != nil {
			return Program{}, "", fmt.Errorf("no Python fits %s (the host has %s); install one with pyenv or the system's packages, or change the constraint: %w",
				wanted(constraints), describe(all), err)
		}
		ch.take([]candidate{installed}, 0, "installed by uv, since no Python on the host fits", constraints)
	}
	ch.record(log, began)
	return ch.selected.Program, ch.reason, nil
}

// installPython has uv install the version that the same rules pick from those on offer.
func (t *Toolchain) installPython(ctx context.Context, constraints []constraint, now time.Time) (candidate, error) {
	uv, err := t.Tool(ctx, "uv")
	if err != nil {
		return candidate{}, err
	}
	list, err := output(ctx, askTimeout, nil, uv.Path, "python", "list", "cpython", "--only-downloads", "--all-versions")
	if err != nil {
		return candidate{}, err
	}
	offer := choosePython(pythonDownloads(list), constraints, now).selected
	if offer == nil {
		return candidate{}, fmt.Errorf("uv %s offers none either", uv.Version)
	}
	if err := t.makeRoom(); err != nil {
		return candidate{}, err
	}
	// uv locks the folder and moves a finished installation into it.
	if _, err := output(ctx, fetchTimeout, nil, uv.Path, "python", "install", offer.Version,
		"--install-dir", filepath.Join(t.dir, "python"), "--no-bin", "--no-registry", "--compile-bytecode"); err != nil {
		return candidate{}, fmt.Errorf("uv could not install %s: %w", offer.Version, err)
	}
	all, err := t.python.find(ctx)
	if err != nil {
		return candidate{}, err
	}
	if got := choosePython(all, constraints, now).selected; got != nil {
		return *got, nil
	}
	return candidate{}, fmt.Errorf("uv installed %s, but it does not run here", offer.Version)
}

var pythonDownload = regexp.MustCompile(`(?m)^cpython-(\d+\.\d+\.\d+)-`)

// pythonDownloads reads the final, standard builds from uv's list, which has the newest first.
func pythonDownloads(list string) []candidate {
	var all []candidate
	for _, match := range pythonDownload.FindAllStringSubmatch(list, -1) {
		if version, err := pep440.Parse(match[1]); err == nil {
			all = append(all, candidate{Program: Program{Version: match[1]}, version: version})
		}
	}
	return all
}
