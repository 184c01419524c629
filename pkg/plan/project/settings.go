package project

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Settings is a slipway.toml. Its zero value overrides nothing.
type Settings struct {
	Dir         string
	Runtime     string // without the version
	Version     string // what follows "@" in runtime: 22, 3.12
	Installer   string
	Install     *string // "" turns the phase off
	Build       *string
	Start       []string
	Args        []string
	Transport   string
	Writable    []string
	Watch       []string
	Programs    []string
	RequiredEnv []string

	file, text string
}

// ReadSettings reads the slipway.toml in dir, if there is one.
func ReadSettings(fsys fs.FS, dir string) (Settings, error) {
	s := Settings{file: path.Join(dir, "slipway.toml")}
	text, err := Read(fsys, s.file, MaxManifest)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	// Text copied from a web page has these. TOML refuses them outside strings, and a shell takes them for letters.
	s.text = strings.ReplaceAll(string(text), "\u00a0", " ")
	var values map[string]any
	if err := toml.Unmarshal([]byte(s.text), &values); err != nil {
		return s, explainTOML(s.file, err)
	}
	var start string
	fields := map[string]any{
		"dir": &s.Dir, "runtime": &s.Runtime, "installer": &s.Installer, "install": &s.Install, "build": &s.Build,
		"start": &start, "args": &s.Args, "transport": &s.Transport, "writable": &s.Writable, "watch": &s.Watch,
		"programs": &s.Programs, "required_env": &s.RequiredEnv,
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		field, known := fields[key]
		if !known {
			return s, s.Refuse(key, "is not a setting", "the nearest is "+Nearest(key, slices.Sorted(maps.Keys(fields))))
		}
		if want := Assign(field, values[key]); want != "" {
			return s, s.Refuse(key, "must be "+want, correctIt)
		}
	}
	if _, set := values["start"]; set {
		s.Start = Words(start)
		if len(s.Start) == 0 {
			return s, s.Refuse("start", "must be one plain command", `write it as in "node dist/index.js", with no variable, pipe or &&`)
		}
	}
	s.Runtime, s.Version, _ = strings.Cut(s.Runtime, "@")
	return s, s.validate()
}

var (
	versionPattern  = regexp.MustCompile(`^(\d+(\.\d+){0,2})?$`)
	programPattern  = regexp.MustCompile(`^\w[\w.+-]*$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (s Settings) validate() error {
	if !versionPattern.MatchString(s.Version) {
		return s.Refuse("runtime", fmt.Sprintf("has the version %q", s.Version), "write it as in node@22 or python@3.12")
	}
	if !slices.Contains([]string{"", "stdio", "http", "sse"}, s.Transport) {
		return s.Refuse("transport", fmt.Sprintf("is %q", s.Transport), "use stdio, http or sse")
	}
	for _, dir := range s.Writable {
		if dir = path.Clean(dir); dir == "." || !fs.ValidPath(dir) {
			return s.Refuse("writable", fmt.Sprintf("has %q", dir), "name a path inside the server's folder")
		}
	}
	for _, name := range s.Programs {
		if !programPattern.MatchString(name) {
			return s.Refuse("programs", fmt.Sprintf("has %q", name), `list names only, as in ["git", "ffmpeg"]`)
		}
	}
	for _, name := range s.RequiredEnv {
		if !variablePattern.MatchString(name) {
			return s.Refuse("required_env", fmt.Sprintf("has %q", name), "list names only, and give values with --env")
		}
	}
	return nil
}

// Refuse reports a problem with a key, at its file and line. The problem continues a sentence that the key begins.
func (s Settings) Refuse(key, problem, next string) error {
	where, number := s.file, 0
	for line := range strings.Lines(s.text) {
		number++
		rest, found := strings.CutPrefix(strings.TrimLeft(line, " \t[\"'"), key)
		if found && strings.IndexAny(rest, " \t=.]\"'") == 0 {
			where = fmt.Sprintf("%s:%d", s.file, number)
			break
		}
	}
	return &deployment.Failure{Cause: fmt.Sprintf("%s: %s %s", where, key, problem), Next: next}
}
