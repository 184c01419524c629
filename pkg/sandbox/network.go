package sandbox

import (
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// rootsPath is where a program finds Config.Roots.
const rootsPath = "/etc/slipway/roots.pem"

// HasRoots reports whether programs trust other authorities than the system's.
func (h *Host) HasRoots() bool { return h.roots != "" }

// withNetwork adds what a program needs on the host's kind of network, unless its own variables say otherwise.
func (h *Host) withNetwork(spec Spec) Spec {
	var defaults []string
	if !h.Isolated() {
		defaults = egress.ProxyEnv()
	}
	if h.roots != "" {
		defaults = append(defaults, egress.TrustEnv(rootsPath)...)
		spec.Mounts = append(slices.Clip(spec.Mounts), Mount{Source: h.roots, Target: rootsPath})
	}
	spec.Env = WithDefaults(spec.Env, defaults)
	return spec
}

// WithDefaults adds to an environment the variables that it does not set.
func WithDefaults(env, defaults []string) []string {
	env = slices.Clip(env)
	for _, variable := range defaults {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") }) {
			env = append(env, variable)
		}
	}
	return env
}
