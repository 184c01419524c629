package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/fetcher"
)

// answerWithin is how long a registry or GitHub has.
const answerWithin = 15 * time.Second

var errNoCredentials = errors.New("no credentials, so only public repositories deploy; set SLIPWAY_GITHUB_TOKEN, or run slipway github setup")

// examine runs every check. With fix it fetches the pinned tools.
func examine(ctx context.Context, data string, fix bool) []finding {
	cgroups := sandbox.CheckCgroups() // before the others start processes in the group
	tools := toolchain.New(toolchain.Config{})
	describe := func(p toolchain.Program, err error) (string, error) { return p.Version + " " + p.Path, err }
	language := func(name string) (string, error) {
		p, _, err := tools.Select(ctx, name, nil, nil)
		return describe(p, err)
	}
	tool := func(name string) (string, error) {
		if kept, _ := fs.Glob(os.DirFS(toolchain.DefaultDir()), name+"-*"); len(kept) == 0 && !fix {
			return "", errors.New("not fetched yet; run slipway doctor --fix, or let the first deploy fetch it")
		}
		return describe(tools.Tool(ctx, name))
	}
	checks := []struct {
		name     string
		optional bool
		run      func(name string) (string, error)
	}{
		{"sandbox", runtime.GOOS != "linux", func(string) (string, error) { return "bubblewrap, seccomp and namespaces work", sandbox.Check() }},
		{"cgroups", true, func(string) (string, error) { return "limits bind whole servers, and idle ones are frozen", cgroups }},
		{"node", true, language},
		{"npm", true, func(name string) (string, error) { return describe(tools.Tool(ctx, name)) }},
		{"bun", true, tool},
		{"python", true, language},
		{"uv", true, tool},
		{"go", true, language},
		{"npm registry", true, func(string) (string, error) { return checkRegistries(ctx, tools, "node", toolchain.ErrNoNPM) }},
		{"python index", true, func(string) (string, error) { return checkRegistries(ctx, tools, "python", toolchain.ErrNoPip) }},
		{"go proxy", true, func(string) (string, error) { return checkModuleProxies(ctx, tools) }},
		{"github", false, func(string) (string, error) { return checkGitHub(ctx, data, os.Getenv) }},
	}
	findings := make([]finding, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() {
			detail, err := check.run(check.name)
			if err != nil {
				detail = err.Error()
			}
			optional := check.optional || errors.Is(err, errNoCredentials)
			findings[i] = finding{Name: check.name, OK: err == nil, Detail: strings.TrimSpace(detail), Optional: optional}
		})
	}
	wg.Wait()
	return findings
}

func checkRegistries(ctx context.Context, tools *toolchain.Toolchain, language string, noClient error) (string, error) {
	registries, err := tools.RegistriesOf(ctx, language)
	if err != nil {
		return "", cmp.Or(egress.CheckProxy(), err) // a bad proxy is the likelier cause
	}
	return checkReach(ctx, registries.Reach, noClient)
}

func checkModuleProxies(ctx context.Context, tools *toolchain.Toolchain) (string, error) {
	golang, _, err := tools.Select(ctx, "go", nil, nil)
	if err != nil {
		return "", err
	}
	modules, err := tools.Modules(ctx, golang)
	if err != nil {
		return "", err
	}
	return checkReach(ctx, modules.Reach, errors.New("GOPROXY names no proxy to get modules from; set one with go env -w GOPROXY=URL"))
}

// checkReach returns the error none if there is no registry to try.
func checkReach(ctx context.Context, reach func(context.Context) ([]string, error), none error) (string, error) {
	if err := egress.CheckProxy(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	urls, err := reach(ctx)
	if len(urls) == 0 {
		return "", none
	}
	return strings.Join(urls, ", "), err
}

// checkGitHub calls GitHub only if there is a credential to try.
func checkGitHub(ctx context.Context, data string, getenv func(string) string) (string, error) {
	g, err := readGitHub(data, getenv)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	var working []string
	if g.AppID != 0 || g.AppKey != nil {
		app, installations, err := g.Installations(ctx)
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(installations, func(i fetcher.Installation) bool { return !i.Suspended }) {
			return "", fmt.Errorf("the App %s is installed nowhere, or is suspended; install it at %s", app.Slug, app.InstallURL())
		}
		working = append(working, "the App "+app.Slug)
	}
	if strings.TrimSpace(g.Token) != "" {
		if err := g.CheckToken(ctx); err != nil {
			return "", err
		}
		working = append(working, "the token")
	}
	if working == nil {
		return "", errNoCredentials
	}
	return "GitHub accepts " + strings.Join(working, " and "), nil
}
