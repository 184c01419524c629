package toolchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

func (t *Toolchain) goFolders() []string {
	return []string{
		"/usr/local/go/bin", "/usr/lib/go-*/bin",
		filepath.Join(home("HOME", "."), "sdk/go*/bin"),
		filepath.Join(t.dir, "go/golang.org/toolchain@*/bin"),
	}
}

func goProbe() []string { return []string{"env", "GOVERSION", "GOROOT"} }

// goProgram reads what goProbe prints, such as "go1.26.1 X:nodwarf5" and the folder of the installation.
func goProgram(version, root string) Program {
	version, _, _ = strings.Cut(strings.TrimPrefix(version, "go"), " ")
	version, _, _ = strings.Cut(version, "-")
	return Program{Name: "go", Version: version, Path: filepath.Join(root, "bin", exe("go")), Dirs: outsideUsr(root)}
}

// goConstraint reads a range such as >=1.24.2. Go's versions, release candidates included, are ordered as Python's are.
func goConstraint(text string) (constraint, error) {
	specifiers, err := pep440.NewSpecifiers(text)
	if err != nil {
		return constraint{}, fmt.Errorf("%q is not a Go version: write one like 1.24 in go.mod", text)
	}
	return constraint{text, func(c candidate) bool { return specifiers.Check(c.version) }}, nil
}

func (t *Toolchain) selectGo(ctx context.Context, texts []string, log *slog.Logger) (Program, string, error) {
	began := time.Now()
	constraints, err := parseConstraints(texts, goConstraint)
	if err != nil {
		return Program{}, "", err
	}
	all, err := t.golang.find(ctx)
	if err != nil {
		return Program{}, "", err
	}
	if len(all) == 0 {
		return Program{}, "", errors.New("this is a Go server, and the host has no Go; install Go 1.21 or newer on PATH, which can then fetch any other version")
	}
	var ch choice
	fit, reason := ch.allowed(all, constraints), "the newest Go on the host"
	if len(fit) == 0 {
		fetched, err := t.fetchGo(ctx, all[0].Program, constraints)
		if err != nil {
			return Program{}, "", fmt.Errorf("no Go fits %s (the host has %s); install one on PATH, or change go.mod: %w", wanted(constraints), describe(all), err)
		}
		fit, reason = []candidate{fetched}, "fetched through the module proxy, since no Go on the host fits"
	}
	ch.take(fit, 0, reason, constraints)
	ch.record(log, began)
	return ch.selected.Program, ch.reason, nil
}

var goRelease = regexp.MustCompile(`(1\.\d+)(\.\d+|rc\d+)?`)

// oldestGo names the first release that meets every constraint, or returns "".
func oldestGo(constraints []constraint) string {
	for _, c := range constraints {
		match := goRelease.FindStringSubmatch(c.text)
		if match == nil {
			continue
		}
		release := match[0]
		if match[2] == "" {
			release += ".0"
		}
		version, err := pep440.Parse(release)
		if err == nil && meetsAll(candidate{version: version}, constraints) {
			return release
		}
	}
	return ""
}

// fetchGo has the host's Go fetch another, which it checks against the checksum database.
func (t *Toolchain) fetchGo(ctx context.Context, host Program, constraints []constraint) (candidate, error) {
	release := oldestGo(constraints)
	if release == "" || t.dir == "" {
		return candidate{}, errors.New("none can be fetched")
	}
	if err := t.makeRoom(); err != nil {
		return candidate{}, err
	}
	t.log.Info("fetching go", "version", release)
	env := []string{"GOTOOLCHAIN=go" + release, "GOMODCACHE=" + filepath.Join(t.dir, "go"), "GOFLAGS=-modcacherw", "GOROOT="}
	root, err := output(ctx, fetchTimeout, env, host.Path, "env", "GOROOT")
	if err != nil {
		return candidate{}, err
	}
	return candidate{Program: goProgram(release, strings.TrimSpace(root))}, nil
}

// Modules is where the host's Go gets modules: its settings, by name.
type Modules map[string]string

// Modules asks a Go for the host's settings.
func (t *Toolchain) Modules(ctx context.Context, golang Program) (Modules, error) {
	out, err := output(ctx, askTimeout, []string{"GOTOOLCHAIN=local", "GOROOT="}, golang.Path, "env", "-json", "GOPROXY", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
	if err != nil {
		return nil, fmt.Errorf("`go env` does not work; repair the host's Go: %w", err)
	}
	m := Modules{}
	return m, json.Unmarshal([]byte(out), &m)
}

var httpURL = regexp.MustCompile(`https?://[^\s,|]+`)

// URLs lists, without credentials, the proxies and the checksum database that a download must be able to reach.
func (m Modules) URLs() []string {
	return httpURL.FindAllString(userInfo.ReplaceAllString(m["GOPROXY"]+" "+m["GOSUMDB"], "://"), -1)
}

// Env returns the settings as variables. Ask for credentials only for a step that runs no code of the repository.
func (m Modules) Env(withCredentials bool) []string {
	var env []string
	for name, value := range m {
		if !withCredentials {
			value = userInfo.ReplaceAllString(value, "://")
		}
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}
