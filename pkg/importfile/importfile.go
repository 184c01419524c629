// Package importfile reads the lists of servers that MCP clients keep, and turns each entry into a deploy request.
// Its errors and notes quote no value, since these files hold secrets.
package importfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

const (
	maxFile    = 4 << 20
	maxEntries = 200
	// maxBrackets bounds nesting, which the parser does not.
	maxBrackets = 100_000
)

// Options are the values that a file may refer to.
type Options struct {
	Getenv func(string) string
	Inputs map[string]string // for ${input:ID}
}

// Entry is one server of a file.
type Entry struct {
	Key     string // as the file names it
	Request client.DeployRequest
	// Placeholders are the variables whose values look as if they were never filled in.
	Placeholders []string
	Notes        []string
	Disabled     bool
	Err          error // why it cannot be taken
}

type object = map[string]json.RawMessage

// Read returns a file's entries in the order of their keys, each with a name of its own.
func Read(r io.Reader, o Options) ([]Entry, error) {
	text, err := standardize(r)
	if err != nil {
		return nil, err
	}
	servers, inputs := locate(text)
	switch {
	case len(servers) == 0:
		return nil, errors.New(`it lists no servers; give a file with "mcpServers" or "servers", or an entry with a "command", "url" or "repository_url"`)
	case len(servers) > maxEntries:
		return nil, fmt.Errorf("it lists %d servers, and the limit is %d; divide it", len(servers), maxEntries)
	}
	var entries []Entry
	for _, s := range servers {
		entries = append(entries, convert(s, o, inputs))
	}
	giveNames(entries)
	return entries, nil
}

var position = regexp.MustCompile(`line \d+, column \d+`)

// standardize turns a file as people save it into plain JSON.
func standardize(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("it is over the limit of %d MiB and %d objects and lists; copy the servers to a file of their own", maxFile>>20, maxBrackets)
	}
	if text, err = project.Decode(text); err != nil || !utf8.Valid(text) {
		return nil, errors.New("it is neither UTF-8 nor UTF-16; save it as UTF-8")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty; give a file that lists servers")
	}
	// A comment ends only at a line feed.
	text, err = hujson.Standardize([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)) + "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON; look there for a missing comma, bracket or straight quote, or a single backslash", cmp.Or(position.FindString(err.Error()), "it"))
	}
	return text, nil
}

type keyed struct {
	key  string
	json json.RawMessage
}

// locate finds the servers wherever a client keeps them, and the inputs that are declared beside them.
func locate(text json.RawMessage) (servers []keyed, inputs []input) {
	top := fields(text)
	if isEntry(top) {
		return []keyed{{json: text}}, nil
	}
	settings := fields(top["mcp"]) // VS Code's settings.json
	for _, list := range []json.RawMessage{top["mcpServers"], top["servers"], top["mcp.servers"], settings["servers"]} {
		servers = append(servers, members(list)...)
	}
	for _, list := range []json.RawMessage{top["inputs"], top["mcp.inputs"], settings["inputs"]} {
		var declared []input
		_ = json.Unmarshal(list, &declared) // an input that cannot be read is reported where it is used
		inputs = append(inputs, declared...)
	}
	bare := members(text) // the entries may be at the top
	if len(servers) == 0 && slices.ContainsFunc(bare, func(k keyed) bool { return isEntry(fields(k.json)) }) {
		return bare, nil
	}
	return servers, inputs
}

// fields is empty for anything but an object.
func fields(text json.RawMessage) (o object) {
	_ = json.Unmarshal(text, &o)
	return o
}

func isEntry(o object) bool {
	return slices.ContainsFunc([]string{"command", "url", "serverUrl", "httpUrl", "repository_url"}, func(key string) bool {
		return bytes.HasPrefix(o[key], []byte(`"`))
	})
}

// members lists the values in an object or an array.
func members(text json.RawMessage) (all []keyed) {
	o := fields(text)
	for _, key := range slices.Sorted(maps.Keys(o)) {
		all = append(all, keyed{key, o[key]})
	}
	var list []json.RawMessage
	_ = json.Unmarshal(text, &list)
	for _, item := range list {
		all = append(all, keyed{json: item})
	}
	return all
}

// giveNames gives each entry a valid name. Keys that are valid already come first, so that they keep theirs.
func giveNames(entries []Entry) {
	taken := map[string]bool{}
	for _, valid := range []bool{true, false} {
		for i := range entries {
			e := &entries[i]
			if (deployment.ValidateName(e.Key) == nil) != valid {
				continue
			}
			base := strings.ToLower(e.Key)
			if deployment.ValidateName(base) != nil {
				base = cmp.Or(deployment.NameOf(e.Key), e.Request.Source.DefaultName(), "server")
			}
			e.Request.Name = base
			for n := 2; taken[e.Request.Name]; n++ {
				e.Request.Name = fmt.Sprintf("%.58s-%d", base, n)
			}
			taken[e.Request.Name] = true
		}
	}
}
