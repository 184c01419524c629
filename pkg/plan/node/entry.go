package node

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

func planEntries(p *deployment.Plan, proj project.Project, w workspace) error {
	m := w.server
	_, hasTsx := m.specs(true)["tsx"]
	add := func(reason, file string, flags, args []string) {
		if file == "" {
			return
		}
		if isTypeScript(file) && hasTsx {
			flags, p.Keep = slices.Concat(flags, []string{"--import", "tsx"}), []string{"tsx"}
		}
		file = proj.File(file)
		p.Entries = append(p.Entries, deployment.Entry{
			File: file, Reason: reason, Args: slices.Concat([]string{deployment.RuntimePath}, flags, []string{project.InApp(file)}, args),
		})
	}
	if start := proj.Settings.Start; start != nil {
		file, flags, args := splitCommand(start)
		if file == "" {
			return proj.Settings.Refuse("start", "must run a file", `write it as in "node dist/index.js": servers are not started through npm, npx or a shell`)
		}
		add("start in slipway.toml", file, flags, args)
		return nil
	}

	add("bin in package.json", m.bin(proj.Name), nil, nil)
	var bundle struct {
		Server struct {
			EntryPoint string `json:"entry_point"`
		}
	}
	if project.ReadJSON(proj.FS, proj.File("manifest.json"), project.MaxManifest, &bundle) == nil && isScript(bundle.Server.EntryPoint) {
		add("the bundle's manifest.json", bundle.Server.EntryPoint, nil, nil)
	}
	builds := m.script("build") != ""
	for _, name := range []string{"start:stdio", "mcp", "start"} {
		file, flags, args := splitCommand(project.Words(m.script(name)))
		if name == "start" {
			args = nil // they often choose HTTP, where the bare entry speaks stdio
		}
		if !isTypeScript(file) || !builds {
			add("the "+name+" script", file, flags, args)
		}
	}
	if main, _ := m.Main.(string); path.Ext(main) != "" {
		add("main in package.json", main, nil, nil)
	} else if main != "" {
		add("main in package.json", path.Clean(main)+".js", nil, nil)
		add("main in package.json", path.Join(main, "index.js"), nil, nil)
	}
	usual := []string{"dist/index.js", "index.js", "build/index.js", "server.js"}
	if hasTsx && !builds {
		usual = append(usual, "src/index.ts", "index.ts")
	}
	for _, file := range usual {
		add("a usual name", file, nil, nil)
	}
	return nil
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

// splitCommand takes apart `node FLAGS FILE ARGS`, `tsx FILE ARGS` or `FILE ARGS`. For anything else, file is "".
func splitCommand(words []string) (file string, flags, args []string) {
	switch {
	case len(words) > 0 && isScript(words[0]):
		return words[0], nil, words[1:]
	case len(words) < 2 || words[0] != "node" && words[0] != "tsx":
		return "", nil, nil
	}
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains([]string{"-r", "--require", "--import", "--loader"}, word) && i+1 < len(words):
			flags = append(flags, word, words[i+1])
			i++
		case strings.HasPrefix(word, "--env-file"), strings.HasPrefix(word, "--watch"), strings.HasPrefix(word, "--inspect"):
			// For the author's machine: a release has no .env, and its code does not change.
		case strings.HasPrefix(word, "-"):
			flags = append(flags, word)
		default:
			return word, flags, words[i+1:]
		}
	}
	return "", nil, nil
}

func isTypeScript(file string) bool {
	return slices.Contains([]string{".ts", ".mts", ".cts"}, path.Ext(file))
}

func isScript(file string) bool {
	return isTypeScript(file) || slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(file))
}
