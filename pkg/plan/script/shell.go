package script

import (
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// shell checks shell source, up to its first syntax error, where a shell stops too.
func (c *checker) shell(s *scope, source string) {
	s.depth++
	defer func() { s.depth-- }()
	switch {
	case s.depth > maxDepth:
		c.tooMuch(s, fmt.Sprintf("calls go over %d deep", maxDepth))
	case len(source) > maxFile:
		c.tooMuch(s, fmt.Sprintf("over %d MB", maxFile>>20))
	}
	if !c.spend(s, len(source)) {
		return
	}
	file, err := syntax.NewParser().Parse(shallowReader{strings.NewReader(strings.TrimPrefix(source, bom))}, "")
	if errors.Is(err, errNesting) {
		c.tooMuch(s, errNesting.Error())
		return
	}
	c.walk(s, file)
}

const bom = "\uFEFF"

var errNesting = errors.New("it nests too deeply")

// shallowReader stops the parser, which recurses without limit, before a file
// of opening brackets overflows the stack and ends the whole process.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(20*maxNesting, frame[:]) > 0 {
		return 0, errNesting
	}
	return r.Reader.Read(p)
}

func (c *checker) walk(s *scope, tree syntax.Node) {
	// Walk announces the end of a node with nil; dirs holds what to go back to then.
	var dirs []string
	syntax.Walk(tree, func(node syntax.Node) bool {
		if node == nil {
			last := len(dirs) - 1
			if dirs[last] != "" {
				s.dir = dirs[last]
			}
			dirs = dirs[:last]
			return true
		}
		if len(dirs) >= maxNesting {
			c.tooMuch(s, errNesting.Error())
		}
		if c.err != nil {
			return false
		}
		restore := ""
		switch node := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.FuncDecl:
			restore = s.dir
		case *syntax.Stmt:
			c.statement(s, node)
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				value := c.text(s, node.Value)
				c.checkNames(s, value)
				s.vars[node.Name.Value] = value[:min(len(value), maxValue)]
			}
		case *syntax.WordIter:
			c.checkNames(s, c.fields(s, node.Items)...)
		case *syntax.DeclClause:
			if node.Variant.Value == "export" && !slices.ContainsFunc(node.Args, isOperand) {
				c.run(s, []string{"export"})
			}
		}
		dirs = append(dirs, restore)
		return true
	})
}

func isOperand(arg *syntax.Assign) bool {
	return arg.Name != nil || arg.Value == nil || arg.Value.Lit() != "-p"
}

func (c *checker) statement(s *scope, stmt *syntax.Stmt) {
	var args []string
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		args = c.fields(s, call.Args)
	}
	c.run(s, args)
	if !isProse(args) {
		c.checkNames(s, args...)
	}
	readsScript := len(args) > 0 && isShell(path.Base(args[0])) && len(parse(args[1:], shellValued).operands) == 0
	for _, redirect := range stmt.Redirs {
		target := c.text(s, redirect.Word)
		c.checkNames(s, target)
		switch {
		case !readsScript:
		case redirect.Hdoc != nil:
			c.shell(s.child(), c.text(s, redirect.Hdoc))
		case redirect.Op == syntax.WordHdoc:
			c.shell(s.child(), target)
		case redirect.Op == syntax.RdrIn:
			c.shellFile(s, target)
		}
	}
}

// isProse reports whether a command prints a sentence, where a path is advice to the reader.
func isProse(args []string) bool {
	return len(args) > 1 && (args[0] == "echo" || args[0] == "printf") && (len(args) > 2 || strings.Contains(args[1], " "))
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh", "ksh"}, name)
}

const shellValued = "-o -O --rcfile --init-file"

// startShell checks what `sh ARGS` would run.
func (c *checker) startShell(s *scope, args []string) {
	a := parse(args, shellValued)
	switch {
	case len(a.operands) == 0 || a.has("-n"):
	case a.has("-c"):
		c.shell(s.child(), a.operands[0])
	default:
		c.shellFile(s, a.operands[0])
	}
}

func (c *checker) shellFile(s *scope, name string) {
	resolved := s.resolve(name)
	file, ok := inRepository(resolved)
	if !ok || !c.first("file", s.dir, file) {
		return
	}
	child := s.enter(file)
	child.file = resolved
	c.shell(child, c.read(file, maxFile+1))
}

// executable checks a file of the repository that is run directly, if a shell would read it.
func (c *checker) executable(s *scope, name string) {
	file, ok := inRepository(s.resolve(name))
	if !ok {
		return
	}
	line, _, _ := strings.Cut(c.read(file, 256), "\n")
	if isShellFile(file, line) {
		c.shellFile(s, name)
	}
}

func isShellFile(name, firstLine string) bool {
	if interpreter, ok := strings.CutPrefix(firstLine, "#!"); ok {
		return slices.ContainsFunc(strings.Fields(interpreter), func(word string) bool { return isShell(path.Base(word)) })
	}
	binary := strings.Contains(firstLine, "\x00")
	return !binary && (path.Ext(name) == ".sh" || path.Ext(name) == "")
}

// read returns the start of a regular file, or nothing if there is none.
func (c *checker) read(name string, limit int64) string {
	return strings.TrimPrefix(string(project.Head(c.fsys, name, limit)), bom)
}
