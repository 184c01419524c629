package spawner

import (
	"context"
	"encoding/base64"
	"encoding/json"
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

// minLeaf spares logs the words in a file of JSON, such as "service_account".
const minLeaf = 16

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

// leaves returns the long strings in a value that is JSON, since a server may print one alone.
func leaves(value string) (found []string) {
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(value, "\ufeff")))
	for {
		token, err := decoder.Token()
		if err != nil {
			return found
		}
		// A name is followed by a colon.
		rest := strings.TrimLeft(strings.TrimPrefix(value, "\ufeff")[decoder.InputOffset():], " \t\r\n")
		if text, _ := token.(string); len(text) >= minLeaf && !strings.HasPrefix(rest, ":") {
			found = append(found, text)
		}
	}
}

// masker hides secrets in a line of a log: as they are, line by line, in JSON, in URLs and as base64.
func masker(secrets map[string]string) func(string) string {
	var values, forms []string
	for name, value := range secrets {
		if value != placeholder(name) {
			values = append(append(values, value), leaves(value)...)
		}
	}
	for _, value := range values {
		quoted := mcp.JSON(value)
		if forms = append(forms, value, quoted[1:len(quoted)-1], url.QueryEscape(value)); len(value) >= minMasked {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
		}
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
