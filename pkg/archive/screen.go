package archive

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxSettings bounds a file that is read whole to be searched for tokens.
const maxSettings = 4 << 20

var (
	// A stray is what tools leave in a working folder, and no part of a source.
	strayName = regexp.MustCompile(`^(\.git|node_modules|\.venv|__pycache__|__MACOSX|\.DS_Store|\._.*)$`)

	secretName  = regexp.MustCompile(`(?i)^(.*\.env|\.env[._-].*|\.envrc|\.pypirc|[._]netrc|\.git-credentials)$`)
	exampleName = regexp.MustCompile(`(?i)(^|[._-])(example|sample|template)($|\.)`)

	// A build needs the rest of these files, so only the tokens are taken out.
	// A placeholder such as ${NPM_TOKEN} is no token.
	nodeSettings   = regexp.MustCompile(`^(\.npmrc|\.yarnrc|\.yarnrc\.yml|\.?bunfig\.toml)$`)
	pythonSettings = regexp.MustCompile(`^(pip\.conf|pip\.ini|uv\.toml|pyproject\.toml|requirements.*\.txt)$`)
	tokenLine      = regexp.MustCompile(`(?im)^(\x{FEFF}?|.*[ \t:{,"'#;])` +
		`(_authToken|_auth|_password|npmAuthToken|npmAuthIdent|token|password)["']?[ \t]*[=: ][ \t]*["']?[^\s$"'=:].*\n?`)
	tokenInURL = regexp.MustCompile(`(https?://)[^\s/@"'$]+@`)
)

// A screen keeps strays and secrets out of a user's source, and notes the secrets.
type screen struct {
	dropped []string
}

// admits reports whether a path belongs in a source.
func (s *screen) admits(name string, folder bool) bool {
	// A folder named .env is a virtual environment.
	if slices.ContainsFunc(strings.Split(name, "/"), strayName.MatchString) || strings.Contains("/"+name, "/.env/") {
		return false
	}
	base := path.Base(name)
	if folder {
		return base != ".env"
	}
	if secretName.MatchString(base) && !exampleName.MatchString(base) {
		s.dropped = append(s.dropped, name)
		return false
	}
	return true
}

// scrub takes registry tokens out of a package manager's settings.
func (s *screen) scrub(e *entry) error {
	base := path.Base(e.name)
	node := nodeSettings.MatchString(base)
	if !e.mode.IsRegular() || !node && !pythonSettings.MatchString(base) {
		return nil
	}
	if e.size > maxSettings {
		return fmt.Errorf("%w: %q is over the %d MiB that a settings file may be", ErrTooLarge, e.name, maxSettings>>20)
	}
	text, err := io.ReadAll(e.body)
	if err != nil {
		return err
	}
	clean := tokenInURL.ReplaceAll(text, []byte("$1"))
	if node {
		clean = tokenLine.ReplaceAll(clean, nil)
	}
	if len(clean) != len(text) {
		s.dropped = append(s.dropped, e.name+" (its registry tokens)")
	}
	e.size, e.body = int64(len(clean)), bytes.NewReader(clean)
	return nil
}

// report lists what was dropped, by its path within the folder top.
func (s *screen) report(top string) []string {
	for i, name := range s.dropped {
		s.dropped[i] = strings.TrimPrefix(name, top+"/")
	}
	slices.Sort(s.dropped)
	return slices.Compact(s.dropped)
}
