package script

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// manifest is a package.json. One that is missing or broken has no scripts.
type manifest struct {
	Name       string
	Scripts    map[string]any // people keep comments here as arrays
	Workspaces json.RawMessage

	file    string
	exists  bool
	members []*manifest
	listed  bool
}

func (c *checker) manifest(s *scope, dir string) *manifest {
	if c.err != nil {
		return &manifest{}
	}
	m, ok := c.manifests[dir]
	if !ok {
		m = &manifest{file: path.Join(dir, "package.json")}
		text := c.read(m.file, maxFile+1)
		if len(text) > maxFile {
			c.tooMuch(s, fmt.Sprintf("%s is over %d MB", m.file, maxFile>>20))
		}
		m.exists = text != ""
		_ = json.Unmarshal([]byte(text), m) // planning reports a broken manifest, with its line
		c.manifests[dir] = m
		c.spend(s, len(text))
	}
	// Every use may go through all of its scripts.
	if !c.spend(s, len(m.Scripts)) {
		return &manifest{}
	}
	return m
}

// upwards returns the first manifest that suits, from the working directory to the root.
func (c *checker) upwards(s *scope, suits func(*manifest) bool) *manifest {
	start, ok := inRepository(s.dir)
	if !ok {
		return &manifest{}
	}
	for _, dir := range (project.Project{Dir: start}).Folders() {
		if c.err != nil {
			break
		}
		if m := c.manifest(s, dir); suits(m) {
			return m
		}
	}
	return &manifest{}
}

func (c *checker) nearest(s *scope) *manifest {
	return c.upwards(s, func(m *manifest) bool { return m.exists })
}

// members returns the workspace's packages that filters name, or all of them if there are no filters.
func (c *checker) members(s *scope, filters []string) []*manifest {
	workspace := c.upwards(s, func(m *manifest) bool { return len(c.listMembers(s, m)) > 0 })
	var named []*manifest
	for _, m := range workspace.members {
		chosen := !slices.ContainsFunc(filters, func(filter string) bool { return !strings.HasPrefix(filter, "!") })
		for _, filter := range filters {
			pattern, exclude := strings.CutPrefix(filter, "!")
			if c.spend(s, len(filter)) && m.isNamed(pattern) {
				chosen = !exclude
			}
		}
		if c.spend(s, len(m.Scripts)) && chosen {
			named = append(named, m)
		}
	}
	return named
}

func (m *manifest) isNamed(filter string) bool {
	matches := glob(path.Clean(strings.Trim(strings.ReplaceAll(filter, "...", ""), "{}^")), "")
	return matches(m.Name) || matches(path.Base(m.Name)) || matches(path.Dir(m.file))
}

func (c *checker) listMembers(s *scope, m *manifest) []*manifest {
	if m.listed || m.file == "" {
		return m.members
	}
	m.listed = true
	// The list is "workspaces" itself, or its "packages", or pnpm's.
	var list struct{ Packages []string }
	dir := path.Dir(m.file)
	if json.Unmarshal(m.Workspaces, &list.Packages) != nil && json.Unmarshal(m.Workspaces, &list) != nil {
		_ = yaml.Unmarshal([]byte(c.read(path.Join(dir, "pnpm-workspace.yaml"), maxFile)), &list)
	}
	for _, pattern := range list.Packages {
		pattern, exclude := strings.CutPrefix(pattern, "!")
		pattern = path.Join(dir, pattern)
		if exclude {
			excluded := glob(pattern, "/")
			m.members = slices.DeleteFunc(m.members, func(member *manifest) bool { return !c.spend(s, 0) || excluded(path.Dir(member.file)) })
			continue
		}
		// fs.Glob has no **; members are seldom deeper than two folders.
		for _, pattern := range slices.Compact([]string{strings.ReplaceAll(pattern, "**", "*"), strings.ReplaceAll(pattern, "**", "*/*")}) {
			if !c.spend(s, len(pattern)) {
				return nil
			}
			folders, _ := fs.Glob(metered{c.fsys, c, s}, pattern)
			for _, folder := range folders {
				if member := c.manifest(s, folder); member.exists {
					m.members = append(m.members, member)
				}
			}
		}
	}
	return m.members
}

// metered charges for each folder entry, since links in a circle make a pattern's matches endless.
type metered struct {
	fs.FS
	c *checker
	s *scope
}

func (m metered) Stat(name string) (fs.FileInfo, error) { return fs.Stat(m.FS, name) }

func (m metered) ReadDir(name string) ([]fs.DirEntry, error) {
	if !m.c.spend(m.s, len(name)) {
		return nil, m.c.err
	}
	entries, err := fs.ReadDir(m.FS, name)
	m.c.steps += len(entries)
	return entries, err
}
