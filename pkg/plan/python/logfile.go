package python

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const startup = deployment.Scratch + "/startup"

//go:embed sitecustomize.py
var redirectLogs string

var logsToFile = regexp.MustCompile(`FileHandler\b|basicConfig\([^)]*\bfilename\s*=`)

// planLogFiles lets a server start that opens a log file beside its code.
func (s server) planLogFiles(p *deployment.Plan) {
	files := s.sources()
	i := slices.IndexFunc(files[:min(len(files), maxSearched)], func(file string) bool { return logsToFile.Match(s.source(file)) })
	if i < 0 {
		return
	}
	p.Explain("%s logs to a file, which is kept in /data if its place is read-only", s.File(files[i]))
	p.Build = slices.Insert(p.Build, 0, s.writing("redirecting log files", s.inApp(startup+"/sitecustomize.py"), redirectLogs))
	for _, entry := range p.Entries {
		entry.Env[0] = strings.Replace(entry.Env[0], "=", "="+s.inApp(startup)+":", 1)
	}
}
