package node

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

func usualEntries() []string {
	return []string{"dist/index.js", "index.js", "build/index.js", "server.js"}
}

func usualSources() []string {
	return []string{"src/index.ts", "index.ts", "src/server.ts", "server.ts", "src/main.ts", "main.ts"}
}

// command is a way to start the server, taken apart.
type command struct {
	bun              bool
	file             string
	env, flags, args []string
}

// entry runs a command with Node, unless it names Bun, or is TypeScript that nothing in the repository can load.
func (c command) entry(p *deployment.Plan, proj project.Project, w workspace, reason string) deployment.Entry {
	specs := w.root.specs(true)
	maps.Copy(specs, w.server.specs(true))
	engines, _ := w.server.Engines.(map[string]any)
	c.bun = c.bun || engines["bun"] != nil && engines["node"] == nil
	preloads := slices.DeleteFunc(slices.Clone(c.flags), func(flag string) bool { return specs[packageOf(flag)] == "" })
	if isTypeScript(c.file) && !c.bun && len(preloads) == 0 {
		if specs["tsx"] != "" {
			c.flags = slices.Concat(c.flags, []string{"--import", "tsx"})
			preloads = []string{"tsx"}
		} else {
			c.bun = true
			c.flags = nil // they are Node's
		}
	}
	for _, preload := range preloads {
		p.Keep = slices.Compact(append(p.Keep, packageOf(preload)))
	}
	program := []string{deployment.RuntimePath}
	if c.bun {
		program = bunCommand()
	}
	file := proj.File(strings.ReplaceAll(c.file, `\`, "/"))
	args := slices.Concat(program, c.flags, []string{project.InApp(file)}, c.args)
	return deployment.Entry{File: file, Reason: reason, Env: c.env, Args: args}
}

// packageOf returns the package that an import such as ts-node/esm is from.
func packageOf(specifier string) string {
	parts := strings.Split(specifier, "/")
	if strings.HasPrefix(specifier, "@") && len(parts) > 1 {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

func planEntries(p *deployment.Plan, proj project.Project, w workspace) error {
	m := w.server
	add := func(reason string, c command) {
		if c.file != "" {
			p.Entries = append(p.Entries, c.entry(p, proj, w, reason))
		}
	}
	if start := proj.Settings.Start; start != nil {
		c := splitCommand(start)
		if c.file == "" && len(start) > 0 && !path.IsAbs(start[0]) && (strings.Contains(start[0], "/") || proj.Has(start[0])) {
			c = command{file: start[0], args: start[1:]}
		}
		if c.file == "" {
			return proj.Settings.Refuse("start", "must run a file",
				`write it as in "node dist/index.js" or "./bin/server": servers are not started through npm, npx or a shell`)
		}
		add("start in slipway.toml", c)
		return nil
	}

	add("bin in package.json", command{file: m.bin(proj.Name)})
	add("the bundle's manifest.json", bundleCommand(proj))
	builds := m.script("build") != ""
	var unbuilt []command
	for _, name := range []string{"start:stdio", "mcp", "start"} {
		c := m.scriptCommand(name)
		if name == "start" {
			c.env, c.args = nil, nil // they often choose HTTP, where the bare entry speaks stdio
		}
		if isTypeScript(c.file) && builds {
			unbuilt = append(unbuilt, command{bun: true, file: c.file, env: c.env, args: c.args})
		} else {
			add("the "+name+" script", c)
		}
	}
	if main, _ := m.Main.(string); isScript(main) {
		add("main in package.json", command{file: main})
	} else if main != "" {
		add("main in package.json", command{file: path.Clean(main) + ".js"})
		add("main in package.json", command{file: path.Join(main, "index.js")})
	}
	for _, file := range usualEntries() {
		add("a usual name", command{file: file})
	}
	for _, file := range usualSources() {
		if !builds && proj.Has(file) {
			add("TypeScript with no build", command{file: file})
		}
	}
	// Bun runs these, so that tsx need not stay in every release whose build does make an entry.
	for _, c := range unbuilt {
		add("a script's source, as the build made no entry", c)
	}
	return nil
}

// bundleCommand reads an MCP bundle's manifest.json. Other things have that name too, so a file that is not one is no error.
func bundleCommand(proj project.Project) command {
	var bundle struct {
		Server struct {
			EntryPoint string                  `json:"entry_point"`
			Config     struct{ Args []string } `json:"mcp_config"`
		}
	}
	if project.ReadJSON(proj.FS, proj.File("manifest.json"), project.MaxManifest, &bundle) != nil || !isScript(bundle.Server.EntryPoint) {
		return command{}
	}
	c, args := command{file: bundle.Server.EntryPoint}, bundle.Server.Config.Args
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, path.Clean(c.file)) })
	// Placeholders stand for what a desktop user would be asked.
	if i >= 0 && !strings.Contains(strings.Join(args[i+1:], " "), "${") {
		c.args = args[i+1:]
	}
	return c
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// scriptCommand reads the last command of a script, past its variables and wrappers.
func (m *manifest) scriptCommand(name string) command {
	parts := strings.Split(m.script(name), "&&")
	words := project.Words(parts[len(parts)-1])
	if changesDir.MatchString(m.script(name)) {
		return command{}
	}
	var env []string
	for ; len(words) > 0; words = words[1:] {
		if assignment.MatchString(words[0]) {
			env = append(env, words[0])
		} else if !slices.Contains([]string{"cross-env", "env", "npx", "exec"}, words[0]) {
			break
		}
	}
	c := splitCommand(words)
	c.env = env
	return c
}

// bin picks the package's command that is the server.
func (m *manifest) bin(serverName string) string {
	commands, ok := m.Bin.(map[string]any)
	if !ok {
		file, _ := m.Bin.(string)
		return file
	}
	file, _ := commands[project.PickCommand(slices.Collect(maps.Keys(commands)), path.Base(m.Name), serverName)].(string)
	return file
}

// splitCommand takes apart `RUNNER FLAGS FILE ARGS` or `FILE ARGS`. For anything else, the file is "".
func splitCommand(words []string) command {
	switch {
	case len(words) > 0 && isScript(words[0]):
		return command{file: words[0], args: words[1:]}
	case len(words) < 2 || !slices.Contains([]string{"node", "bun", "tsx", "ts-node", "ts-node-esm"}, words[0]):
		return command{}
	}
	c := command{bun: words[0] == "bun"}
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains([]string{"-r", "--require", "--import", "--loader"}, word) && i+1 < len(words):
			c.flags = append(c.flags, word, words[i+1])
			i++
		case word == "--env-file":
			i++
		case strings.HasPrefix(word, "--env-file"), strings.HasPrefix(word, "--watch"), strings.HasPrefix(word, "--inspect"), word == "--hot":
			// For the author's machine: a release has no .env, and its code does not change.
		case c.bun && word == "run", words[0] == "tsx" && word == "watch":
		case strings.HasPrefix(word, "-"):
			if !strings.HasPrefix(words[0], "ts-node") {
				c.flags = append(c.flags, word)
			}
		default:
			c.file, c.args = word, words[i+1:]
			return c
		}
	}
	return command{}
}

func isTypeScript(file string) bool {
	return slices.Contains([]string{".ts", ".mts", ".cts"}, path.Ext(file))
}

func isScript(file string) bool {
	return isTypeScript(file) || slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(file))
}
