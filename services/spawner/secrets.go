package spawner

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// minMasked spares logs the loss of every "1" and "on" that happens to be a variable's value.
const minMasked = 4

// secrets opens a server's variables.
func (s *Spawner) secrets(ctx context.Context, server string, settings deployment.Settings) (map[string]string, error) {
	values := map[string]string{}
	for name, id := range settings.Env {
		value, err := s.key.Open(ctx, server, id)
		if err != nil {
			return nil, fmt.Errorf("cannot read the value of %s: %w; set it again", name, err)
		}
		values[name] = value
	}
	return values, nil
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

// masker hides secrets in a line of a log: as they are, line by line, in JSON and in URLs.
func masker(secrets map[string]string) func(string) string {
	var forms []string
	for _, value := range secrets {
		quoted := mcp.JSON(value)
		forms = append(forms, value, quoted[1:len(quoted)-1], url.QueryEscape(value))
		if scheme, credentials, _ := strings.Cut(value, " "); slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			forms = append(forms, strings.TrimSpace(credentials))
		}
		for line := range strings.Lines(value) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// The longest comes first, so that a secret which begins with another is hidden whole.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		if len(form) >= minMasked {
			pairs = append(pairs, form, "***")
		}
	}
	return strings.NewReplacer(pairs...).Replace
}
