package python

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// poetry is the table [tool.poetry].
type poetry struct {
	Name         string
	Dependencies map[string]any
	Scripts      map[string]any
	PackageMode  *bool `toml:"package-mode"`
}

// adoptPoetry fills in from [tool.poetry] what [project] leaves out.
func (s *server) adoptPoetry() error {
	from, to := s.manifest.Tool.Poetry, &s.manifest.Project
	to.Name = cmp.Or(to.Name, from.Name)
	for name, target := range from.Scripts {
		if table, ok := target.(map[string]any); ok {
			target = cmp.Or(table["callable"], table["reference"])
		}
		if text, ok := target.(string); ok {
			s.addScript(name, text)
		}
	}
	if python, ok := from.Dependencies["python"].(string); ok {
		to.RequiresPython = cmp.Or(to.RequiresPython, poetryVersions(python))
	}
	if len(to.Dependencies) > 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(from.Dependencies)) {
		variants, several := from.Dependencies[name].([]any)
		if !several {
			variants = []any{from.Dependencies[name]}
		}
		for _, variant := range variants {
			table, ok := variant.(map[string]any)
			if text, short := variant.(string); short {
				table = map[string]any{"version": text}
			} else if !ok {
				return &deployment.Failure{
					Cause: fmt.Sprintf("%s: the Poetry dependency %s is neither a string nor a table", s.File("pyproject.toml"), name),
					Next:  `put its version in quotes, as in "^1.2"`,
				}
			}
			if name != "python" && table["optional"] != true {
				s.translated = append(s.translated, poetryRequirement(name, table))
			}
		}
	}
	return nil
}

// poetryRequirement writes one of Poetry's dependencies as PEP 508 does.
func poetryRequirement(name string, table map[string]any) string {
	get := func(key string) string { text, _ := table[key].(string); return text }
	if extras, _ := table["extras"].([]any); len(extras) > 0 {
		name += strings.ReplaceAll(fmt.Sprint(extras), " ", ",")
	}
	switch {
	case get("git") != "":
		name += " @ git+" + strings.TrimPrefix(get("git"), "git+")
		if ref := cmp.Or(get("rev"), get("tag"), get("branch")); ref != "" {
			name += "@" + ref
		}
		if dir := get("subdirectory"); dir != "" {
			name += "#subdirectory=" + dir
		}
	case get("path") != "":
		name += " @ ./" + strings.ReplaceAll(get("path"), " ", "%20")
	case get("url") != "":
		name += " @ " + get("url")
	default:
		name += poetryVersions(get("version"))
	}
	var markers []string
	for _, clause := range poetryClause.FindAllStringSubmatch(poetryVersions(get("python")), -1) {
		markers = append(markers, fmt.Sprintf("python_full_version %s '%s'", clause[1], clause[2]))
	}
	if platform := get("platform"); platform != "" {
		markers = append(markers, "sys_platform == '"+platform+"'")
	}
	if given := get("markers"); given != "" {
		markers = append(markers, "("+given+")")
	}
	if markers != nil {
		name += " ; " + strings.Join(markers, " and ")
	}
	return name
}

var (
	poetryClause = regexp.MustCompile(`([<>=!~^]*)\s*v?(\d[\w.*+!-]*)`)
	releasePart  = regexp.MustCompile(`^\d+(\.\d+)*`)
)

// poetryVersions writes one of Poetry's ranges as PEP 440 does. That has no "or", so such a range allows any version,
// and the lockfile decides.
func poetryVersions(text string) string {
	if strings.Contains(text, "|") {
		return ""
	}
	var clauses []string
	for _, match := range poetryClause.FindAllStringSubmatch(text, -1) {
		switch operator, version := match[1], match[2]; operator {
		case "^", "~":
			version = strings.TrimSuffix(version, ".*")
			parts := strings.Split(releasePart.FindString(version), ".")
			raised := min(1, len(parts)-1)
			if operator == "^" {
				raised = slices.IndexFunc(parts[:len(parts)-1], func(part string) bool { return part != "0" })
			}
			if raised < 0 {
				raised = len(parts) - 1
			}
			number, _ := strconv.Atoi(parts[raised])
			clauses = append(clauses, ">="+version, "<"+strings.Join(append(parts[:raised], strconv.Itoa(number+1)), "."))
		case "", "=":
			clauses = append(clauses, "=="+version)
		default:
			clauses = append(clauses, operator+version)
		}
	}
	return strings.Join(clauses, ",")
}
