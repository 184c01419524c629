package plan_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-mcp/slipway/pkg/plan"
)

// A circle is a folder whose links all lead back to it. It lists itself only once, to keep the test short.
type circle struct {
	fstest.MapFS
	entries []fs.DirEntry
}

func (c circle) ReadDir(string) ([]fs.DirEntry, error) { return c.entries, nil }

func TestLinksInACircleCannotKeepPlanningBusy(t *testing.T) {
	tree := files{"package.json": `{"bin": "index.js", "workspaces": ["*/*/*/*/*/*"]}`, "index.js": ""}.fs()
	for i := range 500 {
		tree[fmt.Sprint("link", i)] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(".")}
	}
	entries, err := tree.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	_, err = plan.Detect(circle{tree, entries}, plan.Options{})
	if err == nil || !strings.Contains(err.Error(), "over 2,000,000 folder entries; remove links") {
		t.Errorf("got %v", err)
	}
}
