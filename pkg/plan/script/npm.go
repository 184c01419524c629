package script

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// packageManager checks the scripts that npm, pnpm, Yarn or bun would run, and
// returns the command that it would run in their place, if any.
func (c *checker) packageManager(s *scope, tool string, args []string) []string {
	valued := "-C --dir --cwd --prefix -F --filter --registry --loglevel --reporter --workspace-concurrency --include --exclude --from -j --jobs"
	if tool == "npm" {
		valued += " -w --workspace --omit"
	}
	a := parseAll(args, valued)
	for _, dir := range a.values("-C", "--dir", "--cwd", "--prefix") {
		s = s.in(dir)
	}
	words, filters := a.operands, a.values("-F", "--filter")
	everywhere := a.has("-r", "--recursive", "-ws", "--workspaces")
	switch {
	case tool == "npm":
		filters = a.values("-w", "--workspace")
	case tool == "yarn" && len(words) > 1 && words[0] == "workspace":
		words, filters = words[2:], words[1:2]
	case tool == "yarn" && len(words) > 1 && words[0] == "workspaces":
		words = slices.DeleteFunc(words[1:], func(w string) bool { return w == "foreach" })
		filters = a.values("--include", "--from")
		everywhere = true
	}
	targets := []*manifest{c.nearest(s)}
	if everywhere || len(filters) > 0 {
		targets = c.members(s, filters)
	}
	if len(words) == 0 && tool == "yarn" && !a.has("-v", "--version") {
		words = []string{"install"}
	}
	if len(words) == 0 {
		return nil
	}

	hooks := !a.has("--ignore-scripts")
	switch verb := words[0]; {
	case slices.Contains([]string{"exec", "x", "dlx"}, verb):
		return c.npx(s, args[slices.Index(args, verb)+1:])
	case slices.Contains([]string{"install", "i", "ci"}, verb):
		if hooks && len(words) == 1 {
			for _, m := range targets {
				c.scriptAndHooks(s, m, "install", nil)
				c.scriptAndHooks(s, m, "prepare", nil)
				c.script(s, m, "preinstall", nil)
				c.script(s, m, "postinstall", nil)
			}
		}
		return nil
	case verb == "run" || verb == "run-script":
		words = words[1:]
	case tool == "npm" && !slices.Contains([]string{"test", "start", "stop", "restart"}, verb),
		tool == "bun" && slices.Contains([]string{"build", "test", "add", "update", "link", "publish"}, verb):
		return nil // the tool's own command, even where a script has its name
	}
	if len(words) == 0 {
		return nil
	}
	found := false
	for _, m := range targets {
		for _, name := range m.matching(scriptPattern(tool, words[0])) {
			found = true
			if hooks {
				c.scriptAndHooks(s, m, name, words[1:])
			} else {
				c.script(s, m, name, words[1:])
			}
		}
	}
	if found || tool == "npm" || len(filters) > 0 || everywhere {
		return nil
	}
	// The others fall back on a program of that name, and bun on a shell file.
	if tool == "bun" && path.Ext(words[0]) == ".sh" {
		return []string{"sh", words[0]}
	}
	return words
}

// scriptPattern matches a script's name, or for pnpm the names that /REGEXP/ stands for.
func scriptPattern(tool, name string) func(string) bool {
	if tool == "pnpm" && len(name) > 2 && len(name) < maxPattern && name[0] == '/' && name[len(name)-1] == '/' {
		if pattern, err := regexp.Compile(name[1 : len(name)-1]); err == nil {
			return pattern.MatchString
		}
	}
	return func(script string) bool { return script == name }
}

const maxPattern = 256

// glob matches names where * stops at any of the separators and ** does not.
func glob(pattern, separators string) func(string) bool {
	quoted := strings.NewReplacer(`\*\*`, ".*", `\*`, "[^\n"+separators+"]*").Replace(regexp.QuoteMeta(pattern[:min(len(pattern), maxPattern)]))
	compiled, err := regexp.Compile("^" + quoted + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}

func (m *manifest) matching(matches func(string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Scripts)), func(name string) bool { return !matches(name) })
}

func (c *checker) scriptAndHooks(s *scope, m *manifest, name string, args []string) {
	if _, ok := m.Scripts[name]; ok {
		c.script(s, m, "pre"+name, nil)
		c.script(s, m, name, args)
		c.script(s, m, "post"+name, nil)
	}
}

// script checks one entry of a package.json, with the caller's arguments appended as npm does.
func (c *checker) script(s *scope, m *manifest, name string, args []string) {
	source, ok := m.Scripts[name].(string)
	// Only the first argument can become a command, and a cycle may add others for ever.
	args = args[:min(1, len(args))]
	if !ok || !c.first(append([]string{"script", m.file, name}, args...)...) {
		return
	}
	for _, arg := range args {
		source += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	child := s.enter("script " + show(name) + " in " + m.file)
	child.dir, child.file = path.Join(root, path.Dir(m.file)), ""
	c.shell(child, source)
}

func (c *checker) runMatching(s *scope, task, separators string) {
	if words := strings.Fields(task); len(words) > 0 {
		m := c.nearest(s)
		for _, name := range m.matching(glob(words[0], separators)) {
			c.scriptAndHooks(s, m, name, nil)
		}
	}
}

func (c *checker) runAll(s *scope, args []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		args = args[:i]
	}
	for _, task := range parseAll(args, "--max-parallel --npm-path").operands {
		c.runMatching(s, task, ":")
	}
}

func (c *checker) concurrently(s *scope, args []string) {
	const valued = "-n --names -c --prefix-colors -p --prefix -m --max-processes -s --success -l --prefix-length " +
		"-t --timestamp-format --hide --name-separator --restart-tries --restart-after --kill-signal"
	for _, command := range parseAll(args, valued).operands {
		tool, task, _ := strings.Cut(command, ":")
		if slices.Contains([]string{"npm", "pnpm", "yarn", "bun", "node"}, tool) {
			c.runMatching(s, task, "")
		} else {
			c.shell(s.child(), command)
		}
	}
}

// monorepo checks the tasks that turbo or lerna would run in the workspace's members.
func (c *checker) monorepo(s *scope, args []string) {
	a := parseAll(args, "-F --filter --scope --concurrency --cache-dir")
	for _, m := range c.members(s, a.values("-F", "--filter", "--scope")) {
		for _, task := range a.operands {
			c.scriptAndHooks(s, m, task, nil)
		}
	}
}
