package golang

import (
	"go/build"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// planEntry returns the package to download modules for, and the program that is started.
func (s server) planEntry(p *deployment.Plan) (main string, entry deployment.Entry, err error) {
	var args []string
	switch start := s.Settings.Start; {
	case start == nil:
		if main, entry.Reason, err = s.chooseMain(); err != nil {
			return "", entry, err
		}
	case len(start) > 2 && start[0] == "go" && start[1] == "run" && fs.ValidPath(path.Clean(start[2])) && s.isMain(start[2]):
		main, args, entry.Reason = start[2], start[3:], "start in slipway.toml"
	case start[0] != "go" && s.Settings.Build != nil && fs.ValidPath(path.Clean(start[0])):
		file := s.File(start[0])
		args = append([]string{project.InApp(file)}, start[1:]...)
		return "./...", deployment.Entry{File: file, Args: args, Reason: "start in slipway.toml"}, nil
	default:
		return "", entry, s.Settings.Refuse("start", "must name a main package, or a program that build makes", `write it as in "go run ./cmd/server"`)
	}
	main = path.Clean(main)
	if main != "." {
		main = "./" + main
	}
	p.Explain("the package %s is compiled: %s", main, entry.Reason)
	entry.File = program
	entry.Args = append([]string{project.InApp(program)}, args...)
	return main, entry, nil
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

func (s server) chooseMain() (dir, reason string, err error) {
	if s.isMain(".") {
		return ".", "the server's folder is a main package", nil
	}
	mains := s.mains()
	commands := slices.DeleteFunc(slices.Clone(mains), func(dir string) bool { return path.Dir(dir) != "cmd" })
	if len(commands) > 0 {
		mains = commands
	}
	if len(mains) == 0 {
		return "", "", &deployment.Failure{Cause: "no entry point: " + s.Dir + " and the folders in it hold no main package", Next: "pass --dir with the server's folder"}
	}
	if len(mains) == 1 {
		return mains[0], "the only command", nil
	}
	name := path.Base(majorVersion.ReplaceAllString(s.module, ""))
	if dir = project.PickCommand(mains, "cmd/"+name, "cmd/"+s.Name, "cmd/server"); dir != "" {
		return dir, "the command that is named like the server", nil
	}
	return "", "", &deployment.Failure{
		Cause: "no entry point: there are several main packages: " + strings.Join(mains[:min(len(mains), 20)], ", "),
		Next:  `set start = "go run ./` + mains[0] + `" in ` + s.File("slipway.toml"),
	}
}

var notTheServer = regexp.MustCompile(`^[._]|^(vendor|testdata|node_modules|examples?|tests?|e2e|scripts?|hack)$`)

// mains lists the module's main packages below the server's folder.
func (s server) mains() []string {
	var found []string
	folder, err := fs.Sub(s.FS, s.Dir)
	if err != nil {
		return nil
	}
	_ = fs.WalkDir(folder, ".", func(dir string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() || dir == "." {
			return nil //nolint:nilerr // a folder that cannot be read is no candidate
		}
		if notTheServer.MatchString(d.Name()) || s.Has(path.Join(dir, "go.mod")) {
			return fs.SkipDir
		}
		if s.isMain(dir) {
			found = append(found, dir)
		}
		return nil
	})
	return found
}

var packageMain = regexp.MustCompile(`(?m)^package main\b`)

// isMain heeds build constraints, with which a library keeps generators of package main beside its own files.
func (s server) isMain(dir string) bool {
	entries, _ := fs.ReadDir(s.FS, s.File(dir))
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".go") || strings.HasSuffix(e.Name(), "_test.go") {
			continue
		}
		text, err := project.Read(s.FS, s.File(path.Join(dir, e.Name())), project.MaxManifest)
		target := build.Default
		target.CgoEnabled = false
		target.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(text))), err }
		if compiled, _ := target.MatchFile(dir, e.Name()); compiled {
			return packageMain.Match(text)
		}
	}
	return false
}
