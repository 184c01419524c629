package python

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// fastmcpConfig is a fastmcp.json.
type fastmcpConfig struct {
	Source      struct{ Path, Entrypoint string }
	Environment struct{ Dependencies []string }
}

// hinted gives the entries that files written for other hosts name.
func (s server) hinted() []deployment.Entry {
	var entries []deployment.Entry
	if file, object, _ := strings.Cut(s.fastmcp.Source.Path, ":"); file != "" {
		object += s.fastmcp.Source.Entrypoint
		if object == "" {
			entries = append(entries, s.file("fastmcp.json", file))
		} else {
			// The object may be a factory, which the fastmcp command knows how to call.
			entries = append(entries, s.entry("fastmcp.json", file, s.inApp(venv+"/bin/fastmcp"), "run", s.inApp(file)+":"+object))
		}
	}
	return slices.Concat(
		entries,
		s.foreign("smithery.yaml", smitheryCommand(s.source("smithery.yaml"))),
		s.foreign("the Dockerfile", dockerCommand(s.source("Dockerfile"))),
	)
}

// foreign finds the file or the module of the source that a command runs. Its arguments are dropped: they often choose HTTP.
func (s server) foreign(reason string, words []string) []deployment.Entry {
	for i, word := range words {
		if i > 0 && words[i-1] == "-m" && s.moduleFile(word, "__main__.py") != "" {
			return s.command(reason, []string{"python", "-m", word})
		}
		// An image may keep the source under any folder.
		for file := path.Clean(word); strings.HasSuffix(file, ".py"); _, file, _ = strings.Cut(file, "/") {
			if !path.IsAbs(file) && !strings.HasPrefix(file, "..") && s.Has(file) {
				return []deployment.Entry{s.file(reason, file)}
			}
		}
	}
	return nil
}

var (
	smitheryArgs = regexp.MustCompile(`\bargs["']?\s*[:=]\s*\[[^\]]*`)
	quoted       = regexp.MustCompile("[\"'`]([^\"'`]*)[\"'`]")
	dockerStart  = regexp.MustCompile(`(?im)^\s*(FROM|ENTRYPOINT|CMD)\s+(.*)`)
	continuation = regexp.MustCompile(`\\\s*\n`)
)

// smitheryCommand reads the literal arguments in the JavaScript function that a smithery.yaml holds.
func smitheryCommand(text []byte) []string {
	var words []string
	for _, match := range quoted.FindAllSubmatch(smitheryArgs.Find(text), -1) {
		words = append(words, string(match[1]))
	}
	return words
}

// dockerCommand reads the ENTRYPOINT and CMD of the last stage.
func dockerCommand(text []byte) []string {
	last := map[string][]string{}
	for _, match := range dockerStart.FindAllSubmatch(continuation.ReplaceAll(text, []byte(" ")), -1) {
		instruction := strings.ToUpper(string(match[1]))
		if instruction == "FROM" {
			clear(last)
		}
		var words []string
		if json.Unmarshal(match[2], &words) != nil {
			words = strings.Fields(string(match[2]))
		}
		last[instruction] = words
	}
	return slices.Concat(last["ENTRYPOINT"], last["CMD"])
}

func (s *server) readFastMCP() error {
	if !s.Has("fastmcp.json") {
		return nil
	}
	return project.ReadJSON(s.FS, s.File("fastmcp.json"), project.MaxManifest, &s.fastmcp)
}
