package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// example is a server under examples/, and the plain steps that run it.
type example struct {
	folder  string
	without string // a file to leave out
	install string
	build   string
	start   string
}

func deployRows() []row {
	const quick = " --no-audit --no-fund --loglevel=error"
	return []row{
		firstDeploy("typescript", target{timesFaster, 2},
			example{folder: "hello", install: "npm ci" + quick, build: "npm run build", start: "node dist/index.js"}),
		firstDeploy("typescript-unlocked", target{timesFaster, 2.5},
			example{folder: "hello", without: "package-lock.json", install: "npm install" + quick, build: "npm run build", start: "node dist/index.js"}),
		firstDeploy("javascript", target{timesFaster, 5},
			example{folder: "node-plain", install: "npm install" + quick, start: "node index.js"}),
		firstDeploy("python", target{atMost, 1.2},
			example{folder: "python-package", install: "uv sync --no-dev", start: ".venv/bin/hello-package"}),
	}
}

func firstDeploy(name string, t target, e example) row {
	return row{"deploy/" + name, "seconds", t, func(s *stage) ([]contender, error) {
		source := filepath.Join(s.dir, "source.tar.gz")
		_, err := s.output("examples", s.offline, "tar", "-czf", source,
			"--exclude=node_modules", "--exclude=dist", "--exclude=.venv", "--exclude=__pycache__", "--exclude="+e.without, e.folder)
		return []contender{
			{"slipway", func(s *stage) (float64, error) { return deployOnce(s, source) }},
			{"plain steps", func(s *stage) (float64, error) { return e.plainSteps(s, source) }},
		}, err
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
	if err := p.record(s); err != nil {
		return 0, err
	}
	began := time.Now()
	if _, err := p.cli(s, "deploy", source, "--name", "example"); err != nil {
		return 0, err
	}
	took := time.Since(began)
	out, err := p.cli(s, "call", "example", "greet", `{"name":"bench"}`)
	if err == nil && !bytes.Contains(out, []byte("Hello, bench!")) {
		err = fmt.Errorf("the deployed server answers %q", out)
	}
	return took.Seconds(), err
}

func (e example) plainSteps(s *stage, source string) (float64, error) {
	app := filepath.Join(s.dir, e.folder)
	cold := []string{"npm_config_cache=" + filepath.Join(s.dir, "npm"), "UV_CACHE_DIR=" + filepath.Join(s.dir, "uv"), "UV_PYTHON=" + s.python.Path}
	began := time.Now()
	if _, err := s.output(s.dir, s.offline, "tar", "-xzf", source); err != nil {
		return 0, err
	}
	if _, err := s.output(app, slices.Concat(s.online, cold), s.words(e.install)...); err != nil {
		return 0, err
	}
	if e.build != "" {
		if _, err := s.output(app, slices.Concat(s.offline, cold), s.words(e.build)...); err != nil {
			return 0, err
		}
	}
	err := bareStart(s, app, s.words(e.start))
	return time.Since(began).Seconds(), err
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
