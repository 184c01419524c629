package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// example is a server under examples/, and the plain steps that run it.
type example struct {
	folder  string
	without string // a file to leave out
	code    string // the file that has the greeting
	install string
	build   string
	start   string
}

const (
	serverName = "example"
	quick      = " --no-audit --no-fund --loglevel=error"
)

func typescript() example {
	return example{folder: "hello", code: "src/index.ts", install: "npm ci" + quick, build: "npm run build", start: "node dist/index.js"}
}

func javascript() example {
	return example{folder: "node-plain", code: "index.js", install: "npm install" + quick, start: "node index.js"}
}

func deployRows() []row {
	return []row{
		firstDeploy("typescript", target{timesFaster, 2}, typescript()),
		firstDeploy("typescript-unlocked", target{timesFaster, 2.5},
			example{folder: "hello", without: "package-lock.json", install: "npm install" + quick, build: "npm run build", start: "node dist/index.js"}),
		firstDeploy("javascript", target{timesFaster, 5}, javascript()),
		firstDeploy("python", target{atMost, 1.2},
			example{folder: "python-package", install: "uv sync --no-dev", start: ".venv/bin/hello-package"},
			"uv venv && uv pip install --python .venv ."),
	}
}

// firstDeploy also tries the plain steps with each of the other ways to install.
func firstDeploy(name string, t target, e example, installs ...string) row {
	return row{"deploy/" + name, "seconds", t, func(s *stage) ([]contender, error) {
		source, err := e.pack(s)
		contenders := []contender{
			{"slipway", func(s *stage) (float64, error) { return deployOnce(s, source) }},
			{"plain steps", func(s *stage) (float64, error) { return e.plainSteps(s, source) }},
		}
		for _, install := range installs {
			other := e
			other.install = install
			contenders = append(contenders, contender{"other plain steps", func(s *stage) (float64, error) { return other.plainSteps(s, source) }})
		}
		return contenders, err
	}}
}

// deployOnce gives every sample a new platform, which is what makes its caches cold.
func deployOnce(s *stage, source string) (float64, error) {
	p, err := startPlatform(s)
	if err != nil {
		return 0, err
	}
	if err := p.settle(s.ctx); err != nil {
		return 0, err
	}
	took, err := p.timed(s, func() error {
		_, err := p.cli(s, "deploy", source, "--name", serverName)
		return err
	})
	if err != nil {
		return 0, err
	}
	return took, p.greets(s, "Hello")
}

// pack writes the example as a .tar.gz.
func (e example) pack(s *stage) (string, error) {
	source := filepath.Join(s.dir, "source.tar.gz")
	_, err := s.output("examples", s.offline, "tar", "-czf", source,
		"--exclude=node_modules", "--exclude=dist", "--exclude=.venv", "--exclude=__pycache__", "--exclude="+e.without, e.folder)
	return source, err
}

// unpack installs the example from a .tar.gz with cold caches, and returns its folder.
func (e example) unpack(s *stage, source string) (string, error) {
	app := filepath.Join(s.dir, e.folder)
	if _, err := s.output(s.dir, s.offline, "tar", "-xzf", source); err != nil {
		return "", err
	}
	if err := s.resolveLockfile(app); err != nil {
		return "", err
	}
	for command := range strings.SplitSeq(e.install, " && ") {
		if _, err := s.output(app, slices.Concat(s.online, s.caches()), s.words(command)...); err != nil {
			return "", err
		}
	}
	return app, nil
}

func (s *stage) caches() []string {
	return []string{"npm_config_cache=" + filepath.Join(s.dir, "npm"), "UV_CACHE_DIR=" + filepath.Join(s.dir, "uv"), "UV_PYTHON=" + s.python.Path}
}

func (e example) buildAndStart(s *stage, app string) error {
	if e.build != "" {
		if _, err := s.output(app, slices.Concat(s.offline, s.caches()), s.words(e.build)...); err != nil {
			return err
		}
	}
	return bareStart(s, app, s.words(e.start))
}

func (e example) plainSteps(s *stage, source string) (float64, error) {
	return seconds(func() error {
		app, err := e.unpack(s, source)
		if err != nil {
			return err
		}
		return e.buildAndStart(s, app)
	})
}

// installed returns the example as a .tar.gz, and a folder in which it is installed.
func (e example) installed(s *stage) (source, app string, err error) {
	if source, err = e.pack(s); err == nil {
		app, err = e.unpack(s, source)
	}
	return source, app, err
}

// baseline builds, if the example has a build, and starts it.
func (e example) baseline(app string) contender {
	name := "bare start"
	if e.build != "" {
		name = "build and bare start"
	}
	return contender{name, func(s *stage) (float64, error) { return seconds(func() error { return e.buildAndStart(s, app) }) }}
}

// words splits a command, and points it at the program that slipway would use.
func (h *host) words(command string) []string {
	words := strings.Fields(command)
	if path, ok := map[string]string{"node": h.node.Path, "npm": h.npm.Path, "uv": h.uv.Path}[words[0]]; ok {
		words[0] = path
	}
	return words
}

// bareStart starts a built server and returns once it has shaken hands and listed its tools.
func bareStart(s *stage, dir string, args []string) error {
	cmd := s.command(dir, s.offline, args...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	answers := bufio.NewReader(stdout)
	for _, step := range [][2]string{
		{initialize, `"serverInfo"`},
		{initialized + "\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, `"greet"`},
	} {
		if _, err := fmt.Fprintln(stdin, step[0]); err != nil {
			return err
		}
		if answer, _ := answers.ReadString('\n'); !strings.Contains(answer, step[1]) {
			return fmt.Errorf("the server's answer has no %s: %q", step[1], answer)
		}
	}
	return nil
}
