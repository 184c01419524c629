package plan

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

var (
	document      = regexp.MustCompile(`(?i)\.(md|rst|adoc)$|^(docs?|licen[cs]e(\.txt)?|\.github|\.vscode|\.changeset)$`)
	lockfile      = regexp.MustCompile(`(\.lock|-lock\.(json|yaml)|shrinkwrap\.json)$`)
	configuration = regexp.MustCompile(`\.(jsonc?|ya?ml|toml)$|^\.\w*(ignore|\.baseline)$|^(Docker|Make)file$`)
)

// others are the parts of a monorepo that a server does not use until one of its files mentions them: the projects and
// documents outside its folder. A mention that only looks like one costs a build, so doubt counts as use.
type others struct {
	fsys   fs.FS
	dir    string              // the server's
	unused map[string]struct{} // by path
	loose  map[string]struct{} // folders that are no project: they count, but what they mention does not until they are used
	named  map[string][]string // their paths, by the name of the folder and of the package
	due    []string            // found to be used, and not yet read
}

func findOthers(fsys fs.FS, dir, runtime string) *others {
	o := &others{fsys: fsys, dir: dir, unused: map[string]struct{}{}, loose: map[string]struct{}{}, named: map[string][]string{}}
	// Go imports packages by paths that no folder's name gives away, so for it everything counts.
	if dir == "." || runtime == "go" || !project.IsPlainDir(fsys, dir) {
		return o
	}
	_ = fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // what cannot be read counts as used
		case name == dir:
			return fs.SkipDir
		case within(dir, name): // it leads to the server's folder
		case document.MatchString(d.Name()) || d.IsDir() && o.isProject(name):
			o.unused[name] = struct{}{}
			o.name(d.Name(), name)
			if d.IsDir() {
				o.namePackages(name, runtime)
				return fs.SkipDir
			}
		case d.IsDir() && within(dir, path.Dir(name)):
			o.loose[name] = struct{}{}
			o.name(d.Name(), name)
		}
		return nil
	})
	return o
}

func (o *others) isProject(dir string) bool {
	manifests := []string{"package.json", "pyproject.toml", "requirements.txt", "setup.py", "go.mod", "Cargo.toml"}
	return slices.ContainsFunc(manifests, project.Project{FS: o.fsys, Dir: dir}.Has)
}

// namePackages makes the name of any of the runtime's packages in a folder stand for the whole folder.
func (o *others) namePackages(dir, runtime string) {
	_ = fs.WalkDir(o.fsys, dir, func(file string, _ fs.DirEntry, _ error) error {
		var manifest struct {
			Name    string
			Project struct{ Name string }
		}
		switch runtime + " " + path.Base(file) {
		case "node package.json":
			_ = project.ReadJSON(o.fsys, file, project.MaxManifest, &manifest)
			o.name(manifest.Name, dir)
		case "python pyproject.toml":
			_ = project.ReadTOML(o.fsys, file, &manifest)
			o.name(manifest.Project.Name, dir)
		}
		return nil
	})
}

func (o *others) name(name, part string) {
	if name != "" {
		o.named[spelling(name)] = append(o.named[spelling(name)], part)
	}
}

// spelling makes the names equal that Python takes for the same.
func spelling(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// within reports whether name is dir or lies in it.
func within(name, dir string) bool {
	rest, found := strings.CutPrefix(name, dir)
	return dir == "." || found && (rest == "" || rest[0] == '/')
}

// use marks the parts that hold a path, or lie in it.
func (o *others) use(name string) {
	for _, parts := range []map[string]struct{}{o.unused, o.loose} {
		for part := range parts {
			if within(name, part) || within(part, name) {
				delete(parts, part)
				o.due = append(o.due, part)
			}
		}
	}
}

// isAside reports whether a file lies in a loose folder, or among the documents outside the server's folder.
func (o *others) isAside(name string) bool {
	return slices.ContainsFunc(project.Project{Dir: name}.Folders(), func(dir string) bool {
		_, loose := o.loose[dir]
		branchesOff := within(o.dir, path.Dir(dir)) && !within(o.dir, dir) // from the path to the server
		return loose || branchesOff && document.MatchString(path.Base(dir))
	})
}

func (o *others) useNamed(name string) {
	for _, part := range o.named[spelling(name)] {
		o.use(part)
	}
	delete(o.named, spelling(name))
}

// watch uses all that a pattern could match, whether it starts from the server's folder or from the top.
func (o *others) watch(pattern string) {
	pattern = cleanDir(pattern)
	if i := strings.IndexAny(pattern, "*?[{"); i >= 0 {
		pattern = path.Dir(pattern[:i] + "x")
	}
	o.use(pattern)
	o.use(path.Join(o.dir, pattern))
}

func inPath(r rune) bool {
	return r > 127 || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("@._-/", r)
}

// notice uses what the text of a file in dir mentions.
func (o *others) notice(dir string, text []byte) {
	seen := map[string]bool{}
	for len(o.unused) > 0 {
		start := bytes.IndexFunc(text, inPath)
		if start < 0 {
			return
		}
		quoted := start > 0 && strings.IndexByte("\"'`", text[start-1]) >= 0
		text = text[start:]
		end := bytes.IndexFunc(text, func(r rune) bool { return !inPath(r) })
		if end < 0 {
			end = len(text)
		}
		word := text[:end]
		mayBePath := quoted || bytes.IndexByte(word, '/') >= 0 || string(word) == ".."
		if mayBePath && !seen[string(word)] {
			seen[string(word)] = true
			o.mention(dir, string(word))
		}
		text = text[end:]
	}
}

// mention takes a word for a path from dir or from the top, or for the name of a package.
func (o *others) mention(dir, word string) {
	bare := !strings.Contains(word, "/")
	leadsOn := strings.HasSuffix(word, "/") // to a part that the code computes
	word = path.Clean(strings.TrimLeft(strings.TrimPrefix(word, "/app/"), "/"))
	segments := strings.Split(word, "/")
	if word == "." {
		return
	}
	if segments[0] == ".." {
		o.use(path.Join(dir, word))
		// The path may also start from elsewhere, such as the compiler's output.
		word = strings.TrimLeft(word, "./")
		if word == "" {
			return
		}
		segments = strings.Split(word, "/")
	} else if bare && o.isOwn(dir, word) {
		return
	}
	if !within(o.dir, word) || leadsOn && !project.IsDir(o.fsys, path.Join(o.dir, word)) {
		o.use(word)
	}
	o.useNamed(segments[0])
	o.useNamed(path.Join(segments[:min(2, len(segments))]...)) // @scope/name
}

// isOwn reports whether a word names a document beside the file that mentions it, such as the project's own README.
func (o *others) isOwn(dir, word string) bool {
	return document.MatchString(word) && project.IsFile(o.fsys, path.Join(dir, word))
}
