package deployment

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	pypiName  = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
	pypiBound = `(?:===?|[~!<>]=|[<>])[\w.*+!-]+`
	pypiRange = pypiBound + `(?:,` + pypiBound + `)*`
	pypiNames = pypiName + `(?:,` + pypiName + `)*`
)

// These allow nothing that an installer would take for a path, a URL, an alias or an option.
var (
	npmPackage     = regexp.MustCompile(`^(@[A-Za-z0-9][\w.-]*/\w|[A-Za-z0-9])[\w.-]*$`)
	npmVersion     = regexp.MustCompile(`^([\w^~<>=*][\w.^~<>=|*+ -]*)?$`)
	requirement    = regexp.MustCompile(`^(` + pypiName + `)(?:\[(` + pypiNames + `)\])?(` + pypiRange + `)?$`)
	commandPattern = regexp.MustCompile(`^(\w[\w.+-]{0,127})?$`)
	nameSeparators = regexp.MustCompile(`[-_.]+`)
	packageFile    = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar|zip|whl)$`)
)

// Published reports whether the source is a package in a registry.
func (s Source) Published() bool { return s.Kind == NPM || s.Kind == PyPI }

// parseNPM reads NAME[@VERSION], where a version may be a range or a dist-tag.
func parseNPM(text string) Source {
	s := Source{Kind: NPM, Package: text}
	if at := strings.LastIndex(text, "@"); at > 0 {
		s.Package, s.Version = text[:at], text[at+1:]
	}
	return s
}

// parsePyPI reads NAME[EXTRAS] with pip's ranges, or with @VERSION as uvx has it.
func parsePyPI(text string) Source {
	text = strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), "@latest")
	parts := requirement.FindStringSubmatch(strings.Replace(text, "@", "==", 1))
	if parts == nil {
		return Source{Kind: PyPI, Package: text}
	}
	return Source{Kind: PyPI, Package: parts[1], Extras: parts[2], Version: parts[3]}
}

// NormalName is the name of a Python package as an index knows it.
func NormalName(name string) string {
	return nameSeparators.ReplaceAllString(strings.ToLower(name), "-")
}

// Requirement is a published source as its installer spells it.
func (s Source) Requirement() string {
	switch {
	case s.Kind == NPM && s.Version != "":
		return s.Package + "@" + s.Version
	case s.Extras != "":
		return s.Package + "[" + s.Extras + "]" + s.Version
	}
	return s.Package + s.Version
}

// Add has a Python requirement installed beside the package.
func (s *Source) Add(requirement string) {
	s.With = strings.TrimSpace(s.With + " " + strings.ReplaceAll(requirement, " ", ""))
}

// validatePublished quotes no text that it refuses, which may be a URL with a password.
func (s Source) validatePublished() error {
	file := packageFile.MatchString(s.Package) || packageFile.MatchString(s.Version)
	parts := requirement.FindStringSubmatch(s.Requirement())
	switch {
	case s.Kind == NPM && (file || len(s.Package) > 214 || !npmPackage.MatchString(s.Package) || !npmVersion.MatchString(s.Version)):
		return fmt.Errorf("that is not a package of the npm registry; write %s:NAME or %[1]s:@SCOPE/NAME, and after it @VERSION, @RANGE or @TAG if you like", s.Kind)
	case s.Kind == PyPI && (file || parts == nil || parts[1] != s.Package):
		return fmt.Errorf("that is not a package of a Python index; write %s:NAME, and after it [EXTRA] and ==VERSION if you like", s.Kind)
	}
	for with := range strings.FieldsSeq(s.With) {
		if !requirement.MatchString(with) || packageFile.MatchString(with) {
			return fmt.Errorf("--with takes a package of the same index, such as %q", "mcp<2")
		}
	}
	return nil
}

// Package is the published package that a plan installs. Its entry is known only once it is installed.
type Package struct {
	Name    string `json:"name"`
	Command string `json:"command,omitempty"` // none for the one that the package suggests
}
