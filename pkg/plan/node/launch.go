package node

import (
	"bytes"
	"io/fs"
	"regexp"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// Bun begins the arguments of an entry that Bun runs.
const Bun = "bun"

// bunCommand keeps Bun from fetching missing packages at run time, and from reading a committed .env.
func bunCommand() []string { return []string{Bun, "--no-install", "--no-env-file"} }

var (
	forBun  = regexp.MustCompile(`^(#![^\n]*\bbun\b|(#![^\n]*\n)?// @bun\b)`)
	forNode = regexp.MustCompile(`^#![^\n]*\b(node|nodejs|tsx|ts-node)\b`)
)

// Head returns the first bytes of a file, past any byte order mark.
func Head(fsys fs.FS, name string) []byte {
	return bytes.TrimPrefix(project.Head(fsys, name, 256), []byte("\ufeff"))
}

// Launch settles what runs an entry, by how its built file begins: Node, Bun, or the file itself.
func Launch(fsys fs.FS, entry deployment.Entry) deployment.Entry {
	file := slices.Index(entry.Args, project.InApp(entry.File))
	if file < 0 || entry.Args[0] != deployment.RuntimePath {
		return entry
	}
	switch head := Head(fsys, entry.File); {
	case forBun.Match(head):
		entry.Args = slices.Concat(bunCommand(), entry.Args[file:])
	case file > 1, isScript(entry.File), forNode.Match(head): // Node, as planned
	case bytes.HasPrefix(head, []byte("#!")), bytes.IndexByte(head, 0) >= 0:
		entry.Args = entry.Args[file:]
	}
	return entry
}
