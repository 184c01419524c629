package python

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const maxRequirementFiles = 100

var (
	comment  = regexp.MustCompile(`(^|\s)#.*$|--hash[= ]\w+:\w+|\\$`)
	included = regexp.MustCompile(`^(?:-[rc]|--requirement|--constraint)[\s=]*["']?([^"':$]+?)["']?$`)
)

// requirements is a requirements.txt together with the files that it includes.
type requirements struct {
	files []string // from the top of the tree
	lines []string // without comments, hashes, or the lines that include
}

func (r *requirements) read(fsys fs.FS, file string) error {
	if slices.Contains(r.files, file) {
		return nil
	}
	r.files = append(r.files, file)
	if len(r.files) > maxRequirementFiles {
		return &deployment.Failure{Cause: fmt.Sprintf("%s includes over %d files", r.files[0], maxRequirementFiles), Next: "merge some of them"}
	}
	text, err := project.Read(fsys, file, project.MaxManifest)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		match := included.FindStringSubmatch(line)
		if match == nil || path.IsAbs(match[1]) {
			r.lines = append(r.lines, line)
			continue
		}
		if err := r.read(fsys, path.Join(path.Dir(file), match[1])); errors.Is(err, fs.ErrNotExist) {
			return &deployment.Failure{Cause: fmt.Sprintf("%s:%d: %s is not in the source", file, i+1, match[1]), Next: "commit that file, or remove the line"}
		} else if err != nil {
			return err
		}
	}
	return nil
}

var requirementPattern = regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([^;()]*)`)

// parseRequirement gives the normal name and the versions of a requirement such as "mcp[cli] (>=1,<2) ; os_name == 'nt'".
func parseRequirement(text string) (name, versions string) {
	match := requirementPattern.FindStringSubmatch(text)
	if match == nil {
		return "", ""
	}
	return deployment.NormalName(match[1]), strings.TrimSpace(match[2])
}

func isSDK(requirement string) bool {
	name, _ := parseRequirement(requirement)
	return name == "mcp" || name == "fastmcp"
}

const writeProgram = `import os, sys
os.makedirs(os.path.dirname(sys.argv[1]), exist_ok=True)
with open(sys.argv[1], "w", encoding="utf-8") as file:
    print(*sys.argv[2:], sep="\n", file=file)
`

// write adds a step that makes a file for uv to read, and returns the file's path.
func (s server) write(p *deployment.Plan, name string, lines []string) string {
	file := project.InApp(path.Join(deployment.Cache, name+".txt"))
	p.Install = append(p.Install, s.writing("listing the "+name, file, lines...))
	return file
}

func (s server) writing(name, file string, lines ...string) deployment.Step {
	args := append([]string{deployment.RuntimePath, "-I", "-S", "-c", writeProgram, file}, lines...)
	return deployment.Step{Name: name, Args: args, Dir: s.Dir, Trusted: true, Offline: true}
}
