// Package script refuses build scripts that use the network, name secret files
// or dump the environment. It parses the shell and looks at what would run, so
// that a mere mention passes. This is an early, readable refusal for the
// author's sake; the sandbox is the defence.
package script

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Limits on one check.
const (
	maxFile    = 1 << 20 // bytes in a script, shell file or package.json
	maxTotal   = 8 << 20 // bytes read and expanded in all
	maxSteps   = 100_000 // commands and workspace members looked at
	maxDepth   = 64      // scripts calling scripts
	maxNesting = 1000    // levels of shell syntax
)

// Check looks at a shell command that runs in dir, a slash-separated folder of
// fsys, and at the package.json scripts and shell files that it calls.
//
// What cannot be known before running (a missing file, a computed name, a
// syntax error) passes: the build reports it better than a guess could.
func Check(fsys fs.FS, dir, command string) error {
	c := &checker{fsys: fsys, seen: map[string]bool{}, manifests: map[string]*manifest{}}
	c.shell(&scope{dir: path.Join(root, dir), vars: map[string]string{}}, command)
	return c.err
}

// checker holds one check's progress. After the first refusal it does nothing more.
type checker struct {
	fsys         fs.FS
	seen         map[string]bool // scripts already followed, which ends cycles
	manifests    map[string]*manifest
	bytes, steps int
	err          error
}

// scope is the shell in which a command runs.
type scope struct {
	dir   string // under root, or anything else once it is unknown
	file  string // the shell file being read, if any
	vars  map[string]string
	trail []string // the scripts that led here, outermost first
	depth int
}

// child is the scope of a new shell that s starts.
func (s *scope) child() *scope {
	child := *s
	child.vars = map[string]string{}
	return &child
}

// enter is the scope of a named script that s calls.
func (s *scope) enter(name string) *scope {
	child := s.child()
	child.trail = append(s.trail[:len(s.trail):len(s.trail)], name)
	return child
}

// in is s with another working directory.
func (s *scope) in(dir string) *scope {
	moved := *s
	moved.dir = s.resolve(dir)
	return &moved
}

func (s *scope) resolve(name string) string {
	switch {
	case strings.Contains(name, unknown) || strings.HasPrefix(name, "~"):
		return "/"
	case path.IsAbs(name):
		return path.Clean(name)
	}
	return path.Join(s.dir, name)
}

// inRepository turns a resolved path into one for fs.FS.
func inRepository(resolved string) (string, bool) {
	if resolved == root {
		return ".", true
	}
	return strings.CutPrefix(resolved, root+"/")
}

func (c *checker) refuse(s *scope, problem, remedy string) {
	if c.err != nil {
		return
	}
	where := "the command"
	if n := len(s.trail); n > 0 {
		where = s.trail[n-1]
		if n > 1 {
			where += " (called by " + strings.Join(s.trail[max(0, n-6):n-1], ", then ") + ")"
		}
	}
	c.err = &deployment.Failure{
		Cause: fmt.Sprintf("script refused: %s %s", where, problem),
		Next:  remedy + ", or set another command for this step in slipway.toml",
	}
}

func (c *checker) tooMuch(s *scope, what string) {
	c.refuse(s, "is too large to check ("+what+")", "simplify it")
}

// spend charges work against the limits, and reports whether to go on.
func (c *checker) spend(s *scope, bytes int) bool {
	c.bytes += bytes
	c.steps++
	if c.bytes > maxTotal || c.steps > maxSteps {
		c.tooMuch(s, fmt.Sprintf("over %d MB or %d commands with what it calls", maxTotal>>20, maxSteps))
	}
	return c.err == nil
}

// first reports whether key is new to this check.
func (c *checker) first(key ...string) bool {
	joined := strings.Join(key, "\x00")
	known := c.seen[joined]
	c.seen[joined] = true
	return !known
}
