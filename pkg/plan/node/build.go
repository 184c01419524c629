package node

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// maxInlined bounds the calls that are replaced in one package's scripts, which may call each other in a loop.
const maxInlined = 32

// planBuild runs what npm would have run after installing, then the build script, unless one of those has called it.
func planBuild(p *deployment.Plan, proj project.Project, w workspace) {
	order := w.buildOrder()
	if w.root != w.server {
		// The root's postinstall often patches dependencies. Its prepare and build concern the other members too.
		p.Build = (&scripts{manifest: w.root}).steps("postinstall")
	}
	for _, m := range w.linked(proj.FS) {
		p.Build = append(p.Build, (&scripts{manifest: m}).steps("preinstall", "install", "postinstall", "prepare")...)
	}
	for _, m := range order {
		s := &scripts{manifest: m.withImpliedInstall(proj.FS)}
		custom := proj.Settings.Build
		if m != w.server || custom == nil {
			p.Build = append(p.Build, s.steps("preinstall", "install", "postinstall", "prepare")...)
			if m.script("build") != "" && !slices.Contains(s.called, "build") {
				p.Build = append(p.Build, s.steps("prebuild", "build", "postbuild")...)
			}
			continue
		}
		p.Explain("slipway.toml sets the build command, in place of the prepare and build scripts")
		p.Build = append(p.Build, s.steps("preinstall", "install", "postinstall")...)
		if *custom != "" {
			p.Build = append(p.Build, scriptStep("build in slipway.toml", m, "build", s.inline(*custom)))
		}
	}
}

// scripts turns one package's scripts into steps that do without npm, which takes longer to start than many builds take.
type scripts struct {
	*manifest
	called []string
}

func (s *scripts) steps(names ...string) []deployment.Step {
	var steps []deployment.Step
	for _, name := range names {
		if text := s.inline(s.script(name)); text != "" && text != "true" {
			steps = append(steps, scriptStep(fmt.Sprintf("the %s script in %s", name, s.file()), s.manifest, name, text))
		}
	}
	return steps
}

var (
	runCall    = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn|bun) run(?:-script)?|pnpm|yarn) ([\w:.-]+)$`)
	gitHooks   = regexp.MustCompile(`^(npx )?(husky|lefthook|simple-git-hooks)( |$)`)
	plainGyp   = regexp.MustCompile(`^node-gyp [\w =-]+$`)
	needsYarn  = regexp.MustCompile(`\byarn\b`)
	runsOthers = regexp.MustCompile(`\b(npm|npx|run-s|run-p|turbo|nx|lerna|concurrently|pnpm|yarn|bun|sh|bash)\b`)
	changesDir = regexp.MustCompile(`\b(cd|pushd)\b`)
	needsNpm   = regexp.MustCompile(`\b(npm|npx|run-s|run-p)\b`)
	needsPNPM  = regexp.MustCompile(`\bpnpm\b`)
	needsBun   = regexp.MustCompile(`\bbunx?\b`)
)

// inline replaces each `npm run NAME` by that script, and drops the installers of git hooks: a source has no .git.
func (s *scripts) inline(text string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || changesDir.MatchString(text) {
		return text
	}
	var out strings.Builder
	done := uint(0)
	for n := range syntax.Preorder(file) {
		call, ok := n.(*syntax.CallExpr)
		if !ok || call.Pos().Offset() < done || call.End().Offset() > uint(len(text)) {
			continue
		}
		command := text[call.Pos().Offset():call.End().Offset()]
		replacement := s.replace(command)
		if replacement == command {
			continue
		}
		if command == text {
			return replacement
		}
		out.WriteString(text[done:call.Pos().Offset()] + subshell(replacement))
		done = call.End().Offset()
	}
	return out.String() + text[done:]
}

func (s *scripts) replace(command string) string {
	if gitHooks.MatchString(command) {
		return "true"
	}
	if rest, ok := strings.CutPrefix(command, "bunx "); ok {
		return "bun x " + rest
	}
	if _, own := s.specs(true)["node-gyp"]; !own && plainGyp.MatchString(command) {
		return "npm exec --offline -c '" + command + "'" // npm brings a node-gyp
	}
	match := runCall.FindStringSubmatch(command)
	if match == nil || s.script(match[1]) == "" || len(s.called) >= maxInlined {
		return command
	}
	name := match[1]
	s.called = append(s.called, name)
	var parts []string
	for _, part := range []string{"pre" + name, name, "post" + name} {
		if text := s.script(part); text != "" {
			parts = append(parts, s.inline(text))
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	for i := range parts {
		parts[i] = subshell(parts[i])
	}
	return strings.Join(parts, " && ")
}

func subshell(text string) string {
	if strings.Contains(text, "#") {
		text += "\n" // a comment must not swallow the bracket
	}
	return "( " + text + " )"
}

// scriptStep runs text in the surroundings that npm gives a script.
func scriptStep(name string, m *manifest, event, text string) deployment.Step {
	step := deployment.Step{Name: name, Script: text, Dir: m.dir, Env: []string{
		"npm_lifecycle_event=" + event, "npm_package_name=" + m.Name, "npm_package_version=" + m.Version,
	}}
	for _, dir := range (project.Project{Dir: m.dir}).Folders() {
		step.Path = append(step.Path, path.Join(dir, modules, ".bin"))
	}
	return step
}

// planTools gives each script the package managers that it names, and if it runs other scripts, the repository's own.
func planTools(p *deployment.Plan, proj project.Project, root *manifest) {
	in, _, _ := chooseInstaller(proj, root)
	yarn, yarnEnv := yarnOf(proj, root)
	for _, steps := range [][]deployment.Step{p.Install, p.Build} {
		for i, step := range steps {
			offer := func(installer string, named *regexp.Regexp, tool string, env ...string) {
				if named.MatchString(step.Script) || installer == in.name && runsOthers.MatchString(step.Script) {
					steps[i].Tools = append(steps[i].Tools, tool)
					steps[i].Env = append(steps[i].Env, env...)
				}
			}
			offer("npm", needsNpm, "npm")
			offer("pnpm", needsPNPM, "pnpm", pnpmAsIs()...)
			offer("bun", needsBun, "bun")
			offer("yarn", needsYarn, yarn, yarnEnv...)
		}
	}
}

// withImpliedInstall adds the script that npm supplies for a package that is a native addon.
func (m *manifest) withImpliedInstall(fsys fs.FS) *manifest {
	if m.script("preinstall")+m.script("install") != "" || m.Gypfile == false || !project.IsFile(fsys, path.Join(m.dir, "binding.gyp")) {
		return m
	}
	implied := *m
	implied.Scripts = map[string]any{}
	maps.Copy(implied.Scripts, m.Scripts)
	implied.Scripts["install"] = "node-gyp rebuild"
	return &implied
}
