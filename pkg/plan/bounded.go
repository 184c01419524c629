package plan

import (
	"fmt"
	"io/fs"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// maxListed is many times the files that a source may have.
const maxListed = 2_000_000

// A boundedTree refuses to go on once it has listed maxListed entries. Patterns such as a workspace's follow links, so a
// few links to their own folder would otherwise give them more matches than there is time or memory for.
type boundedTree struct {
	fs.FS
	listed int
}

func (t *boundedTree) err() error {
	if t.listed <= maxListed {
		return nil
	}
	return &deployment.Failure{
		Cause: fmt.Sprintf("looking for the server's files went through over %s folder entries", humanize.Comma(maxListed)),
		Next:  "remove links that lead to a folder above them, or narrow the patterns of the workspace",
	}
}

func (t *boundedTree) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := t.err(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(t.FS, name)
	t.listed += 1 + len(entries)
	return entries, err
}

func (t *boundedTree) Stat(name string) (fs.FileInfo, error) {
	if err := t.err(); err != nil {
		return nil, err
	}
	return fs.Stat(t.FS, name)
}

func (t *boundedTree) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(t.FS, name) }

func (t *boundedTree) ReadLink(name string) (string, error) { return fs.ReadLink(t.FS, name) }
