package python

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

var inlineStart = regexp.MustCompile(`(?m)^# /// script\s*$`)

// HasInlineScript reports whether a folder holds a server whose dependencies are in its own file, as PEP 723 has it.
func HasInlineScript(proj project.Project) bool { return server{Project: proj}.inlineScript() != "" }

func (s server) inlineScript() string {
	files := s.glob("*.py")
	if i := slices.IndexFunc(s.Settings.Start, func(word string) bool { return strings.HasSuffix(word, ".py") }); i >= 0 {
		files = s.Settings.Start[i : i+1]
	}
	files = slices.DeleteFunc(slices.Clone(files[:min(len(files), maxSearched)]), func(file string) bool {
		text := s.source(file)
		return !inlineStart.Match(text) || s.Settings.Start == nil && !sdkImport.Match(text)
	})
	return project.PickCommand(files, usualNames()...)
}

// adoptInline takes the dependencies from the server's own file, or else from fastmcp.json.
func (s *server) adoptInline() error {
	s.inline = s.inlineScript()
	if s.inline == "" {
		if s.Has("fastmcp.json") {
			s.translated = append([]string{"fastmcp"}, s.fastmcp.Environment.Dependencies...)
			s.listedIn = "fastmcp.json"
		}
		return nil
	}
	// Other lines are kept, blank, so that an error names the line of the script.
	var block strings.Builder
	inside := false
	for line := range strings.Lines(string(s.source(s.inline))) {
		line = strings.TrimRight(line, " \t\r\n")
		if inside && (line == "# ///" || !strings.HasPrefix(line, "#")) {
			break
		}
		if inside {
			block.WriteString(line[1:])
		}
		block.WriteByte('\n')
		inside = inside || line == "# /// script"
	}
	var metadata struct {
		RequiresPython string `toml:"requires-python"`
		Dependencies   []string
	}
	err := project.DecodeTOML(s.File(s.inline), []byte(block.String()), &metadata)
	s.manifest.Project.RequiresPython = cmp.Or(metadata.RequiresPython, s.manifest.Project.RequiresPython)
	s.translated, s.listedIn = metadata.Dependencies, s.inline
	return err
}
