package spawner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// variables are the ids of what a process is given: the team's, then the server's, then its member's.
func (l launch) variables() map[string]string {
	ids := l.pointer.Settings.Variables()
	maps.Copy(ids, l.own)
	return ids
}

// files names the variables that are files.
func (l launch) files() []string {
	ids := l.variables()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ids)), func(name string) bool { return !deployment.IsFile(ids[name]) })
}

// secrets opens a process's variables. Only the gate starts one that lacks a member's.
func (s *Spawner) secrets(ctx context.Context, l launch) (map[string]string, error) {
	if files := l.files(); len(files) > 0 && l.pointer.Release.URL != "" {
		return nil, fmt.Errorf("%s is a file, and a remote server's variables are headers; set it as a value", files[0])
	}
	values := map[string]string{}
	for _, name := range l.pointer.Settings.MemberKeys {
		values[name] = placeholder(name)
	}
	for name, id := range l.variables() {
		owner := l.server.Team
		if l.own[name] != "" {
			owner = l.member
		} else if l.pointer.Settings.Env[name] != "" {
			owner = l.server.ID
		}
		value, err := s.key.Open(ctx, owner, id)
		if err != nil {
			return nil, fmt.Errorf("cannot read the value of %s: %w; set it again", name, err)
		}
		values[name] = value
	}
	return values, nil
}

// placeholder stands for a member's value. Servers often parse a URL as they start.
func placeholder(name string) string {
	if upper := strings.ToUpper(name); strings.HasSuffix(upper, "URL") || strings.HasSuffix(upper, "URI") {
		return "https://placeholder.invalid"
	}
	return "slipway-placeholder"
}

// environment lays a user's variables over slipway's.
func environment(own []string, secrets map[string]string) []string {
	env := slices.DeleteFunc(own, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, set := secrets[name]
		return set
	})
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		env = append(env, name+"="+secrets[name])
	}
	return env
}
