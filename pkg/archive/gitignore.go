package archive

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRules are the patterns of the .gitignore files read so far, outermost first.
type ignoreRules struct {
	repository string // the root of the Git checkout, or else the bundled folder
	folder     string // the bundled folder within it, with slashes
	patterns   []ignorePattern
}

type ignorePattern struct {
	prefix      string // the folder of its .gitignore, ending in a slash
	glob        string
	negated     bool
	foldersOnly bool
}

// newIgnoreRules starts with the rules of the folders above dir in its checkout,
// unless they ignore dir itself, which the user has asked for by name.
func newIgnoreRules(dir string) (*ignoreRules, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	alone := &ignoreRules{repository: dir, folder: "."}
	rules, above := *alone, []string{}
	for {
		if _, err := os.Lstat(filepath.Join(rules.repository, ".git")); err == nil {
			break
		}
		parent := filepath.Dir(rules.repository)
		if parent == rules.repository {
			return alone, nil
		}
		rules.folder = path.Join(filepath.Base(rules.repository), rules.folder)
		rules.repository = parent
		above = append(above, "..")
	}
	for ; len(above) > 0; above = above[1:] {
		if err := rules.read(path.Join(above...)); err != nil {
			return nil, err
		}
	}
	for name := "."; path.Join(rules.folder, name) != "."; name = path.Join(name, "..") {
		if rules.matches(name, true) {
			return alone, nil
		}
	}
	return &rules, nil
}

// read adds the .gitignore of a folder, named relative to the bundled one.
func (r *ignoreRules) read(folder string) error {
	name := filepath.Join(r.repository, r.folder, folder, ".gitignore")
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // there is none; Git does not follow a link here either
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	prefix := strings.TrimSuffix(path.Join("/", r.folder, folder), "/") + "/"
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		if line = strings.TrimRight(line, " \r\n"); line != "" && line[0] != '#' {
			r.patterns = append(r.patterns, parseIgnorePattern(prefix, line))
		}
	}
	return nil
}

func parseIgnorePattern(prefix, line string) ignorePattern {
	p := ignorePattern{prefix: prefix}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	if strings.HasSuffix(line, "/**") {
		line += "/*" // to Git this means what is inside, and not the folder itself
	}
	p.glob = strings.ReplaceAll(strings.TrimPrefix(line, "/"), "{", `\{`)
	return p
}

// matches looks at the path alone: a walk never enters an ignored folder.
func (r *ignoreRules) matches(name string, folder bool) bool {
	name = path.Join("/", r.folder, name)
	for _, p := range slices.Backward(r.patterns) {
		rest, within := strings.CutPrefix(name, p.prefix)
		if within && (folder || !p.foldersOnly) && doublestar.MatchUnvalidated(p.glob, rest) {
			return !p.negated
		}
	}
	return false
}
