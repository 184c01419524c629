package toolchain

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

func nodeFolders() []string {
	data := home("XDG_DATA_HOME", ".local/share")
	return installed(
		filepath.Join(home("NVM_DIR", ".nvm"), "versions/node/*"),
		filepath.Join(setting("FNM_DIR", filepath.Join(data, "fnm")), "node-versions/*/installation"),
		filepath.Join(home("VOLTA_HOME", ".volta"), "tools/image/node/*"),
		filepath.Join(home("NODENV_ROOT", ".nodenv"), "versions/*"),
		filepath.Join(home("ASDF_DATA_DIR", ".asdf"), "installs/nodejs/*"),
		filepath.Join(data, "mise/installs/node/*"),
	)
}

// allNodeFolders adds the builds that slipway has fetched.
func (t *Toolchain) allNodeFolders() []string {
	return append(nodeFolders(), installed(filepath.Join(t.dir, nodeBuild("v*")))...)
}

func nodeProbe() []string {
	return []string{"-p", `process.versions.node + "\n" + process.execPath`}
}

// nodeConstraint reads a range from engines.node, or an entry of .nvmrc or .node-version.
func nodeConstraint(text string) (constraint, error) {
	spec := strings.ToLower(text)
	// Long-term lines are named in alphabetical order, from Node 4 on.
	named := []string{"argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton"}
	switch i := slices.Index(named, strings.TrimPrefix(spec, "lts/")); {
	case i >= 0:
		spec = strconv.Itoa(4 + 2*i)
	case spec == "lts" || strings.HasPrefix(spec, "lts/"):
		return constraint{text, longTermNode}, nil
	case slices.Contains([]string{"node", "stable", "latest", "current", "system", "default"}, spec):
		spec = "*"
	}
	allowed, err := semver.NewConstraint(spec)
	if err != nil {
		return constraint{}, fmt.Errorf("%q is not a Node version: write one like 22 in .nvmrc, or like >=20 in engines.node", text)
	}
	return constraint{text, func(c candidate) bool {
		version, err := semver.NewVersion(c.Version)
		return err == nil && allowed.Check(version)
	}}, nil
}

func longTermNode(c candidate) bool {
	major, _ := strconv.Atoi(line("node", c.Version))
	return major%2 == 0
}

// chooseNode picks from all, which is sorted newest first. The default comes
// first because it is the one that the operator keeps patched.
func chooseNode(all []candidate, constraints []constraint) choice {
	var ch choice
	fit := ch.allowed(all, constraints)
	if i := slices.IndexFunc(fit, func(c candidate) bool { return c.isDefault }); i >= 0 {
		ch.take(fit, i, "the host's default Node", constraints)
	} else if len(fit) > 0 {
		ch.take(fit, 0, "the newest Node on the host that fits", constraints)
	}
	return ch
}

func (t *Toolchain) selectNode(ctx context.Context, texts []string, log *slog.Logger) (Program, string, error) {
	began := time.Now()
	constraints, err := parseConstraints(texts, nodeConstraint)
	if err != nil {
		return Program{}, "", err
	}
	all, err := t.node.find(ctx)
	if err != nil {
		return Program{}, "", err
	}
	ch := chooseNode(all, constraints)
	if ch.selected == nil {
		more, err := t.installNode(ctx, constraints)
		if err != nil {
			return Program{}, "", fmt.Errorf("no Node fits %s (the host has %s); install one on PATH or with nvm, or change engines.node or .nvmrc (none was fetched: %w)",
				wanted(constraints), describe(all), err)
		}
		ch = chooseNode(more, constraints)
		ch.reason = "the official build, as no Node on the host met " + wanted(constraints)
	}
	ch.record(log, began)
	return ch.selected.Program, ch.reason, nil
}
