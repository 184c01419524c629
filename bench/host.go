package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

// host is the machine's side of a run. Baselines get the very programs and
// registries that slipway picks.
type host struct {
	options
	registry              string // npm's
	scratch               string
	lasting               *stage // of what several rows share
	node, python, npm, uv toolchain.Program
	offline               []string // the environment of a baseline's build and server
	online                []string // and of its install
}

func openHost(ctx context.Context, o options) (h *host, err error) {
	h = &host{options: o}
	if h.slipway, err = filepath.Abs(o.slipway); err != nil {
		return nil, err
	}
	if o.profiles != "" {
		if _, err := exec.LookPath("perf"); err != nil {
			return nil, fmt.Errorf("-profile needs perf (linux-perf on Debian): %w", err)
		}
		if err := os.MkdirAll(o.profiles, 0o755); err != nil {
			return nil, err
		}
	}
	tools := toolchain.New(toolchain.Config{})
	for name, p := range map[string]*toolchain.Program{"node": &h.node, "python": &h.python} {
		if *p, _, err = tools.Select(ctx, name, nil, nil); err != nil {
			return nil, err
		}
	}
	for name, p := range map[string]*toolchain.Program{"npm": &h.npm, "uv": &h.uv} {
		if *p, err = tools.Tool(ctx, name); err != nil {
			return nil, err
		}
	}
	registries, err := tools.Registries(ctx)
	if err != nil {
		return nil, err
	}
	// A bare environment, as in the sandbox: extra CA certificates alone slow every start of Node.
	h.offline = []string{"PATH=" + filepath.Dir(h.node.Path) + ":" + os.Getenv("PATH"), "CI=true", "npm_config_update_notifier=false"}
	h.online = slices.Concat(os.Environ(), h.offline, registries.Env(true))
	for _, variable := range registries.Env(false) {
		if url, ok := strings.CutPrefix(variable, "npm_config_registry="); ok {
			h.registry = strings.TrimSuffix(url, "/")
		}
	}
	h.scratch, err = os.MkdirTemp("", "slipway-bench-")
	return h, err
}

func (h *host) describe() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		cpu = string(model[1])
	}
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%d cores of %s, load %s; Node %s, npm %s, Python %s, uv %s",
		runtime.NumCPU(), cpu, lastMinute, h.node.Version, h.npm.Version, h.python.Version, h.uv.Version)
}

func (h *host) profilePath(row string) string {
	path, _ := filepath.Abs(filepath.Join(h.profiles, strings.ReplaceAll(row, "/", "-")+".perf"))
	return path
}
