package published

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const venvBin = ".venv/bin"

func readNode(fsys fs.FS, pkg deployment.Package) (installed, error) {
	dir := path.Join("node_modules", pkg.Name)
	var manifest struct {
		Version string
		Bin     any
	}
	if err := project.ReadJSON(fsys, dir+"/package.json", project.MaxManifest, &manifest); err != nil {
		return installed{}, err
	}
	bins, ok := manifest.Bin.(map[string]any)
	if !ok {
		bins = map[string]any{path.Base(pkg.Name): manifest.Bin}
	}
	in := installed{version: manifest.Version, commands: map[string]string{}}
	for name, bin := range bins {
		if file, _ := bin.(string); file != "" {
			in.commands[path.Base(name)] = dir + path.Join("/", file) // as in npm, it cannot lead out of the package
		}
	}
	return in, nil
}

// RECORD lists a wheel's own programs as well as the scripts that were made from its entry points.
var recordedCommand = regexp.MustCompile(`(?m)^\.\./\.\./\.\./bin/([^/,]+),`)

func readPython(fsys fs.FS, pkg deployment.Package) (installed, error) {
	records, _ := fs.Glob(fsys, ".venv/lib/*/site-packages/*.dist-info/RECORD")
	for _, record := range records {
		stem := strings.TrimSuffix(path.Base(path.Dir(record)), ".dist-info")
		dash := strings.LastIndex(stem, "-")
		if dash < 0 || deployment.NormalName(stem[:dash]) != deployment.NormalName(pkg.Name) {
			continue
		}
		text, err := project.Read(fsys, record, project.MaxLockfile)
		in := installed{version: stem[dash+1:], commands: map[string]string{}}
		for _, match := range recordedCommand.FindAllSubmatch(text, -1) {
			in.commands[string(match[1])] = path.Join(venvBin, string(match[1]))
		}
		if file := path.Join(venvBin, pkg.Command); project.IsFile(fsys, file) { // uvx also runs a dependency's
			in.commands[pkg.Command] = file
		}
		return in, err
	}
	return installed{}, &deployment.Failure{Cause: "the install did not leave the package " + pkg.Name, Next: "check its name"}
}
