package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// maxKeys bounds the time of decoding, which grows with the square of their number. Lines and equals
// signs stand for them, as those can be counted beforehand.
const maxKeys = 20_000

// Parse reads and checks a whole file. Its errors begin with the name and a line.
func Parse(name string, r io.Reader) (File, error) {
	f := File{name: name}
	values, err := f.decode(r)
	if err != nil {
		return File{}, err
	}
	var servers, end map[string]any
	if key, err := fill(values, map[string]any{"team": &f.Team, "servers": &servers, "end": &end}); err != nil {
		return File{}, f.refuse(err, key)
	}
	// Cut short, a file would open its last server's egress, and with --prune remove the servers after it.
	places := f.places()
	if len(places) == 0 {
		return File{}, fmt.Errorf("%s is empty; begin with what slipway export writes", name)
	}
	if last := places[len(places)-1]; end == nil || !slices.Equal(last.key, []string{"end"}) {
		return File{}, fmt.Errorf("%s:%d: the file may have been cut short; if it is whole, make [end] its last line", name, last.line)
	}
	if len(servers) > maxServers {
		return File{}, fmt.Errorf("%s has %d servers, and the limit is %d; divide them among teams", name, len(servers), maxServers)
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s, key, err := parseServer(name, servers[name])
		if err != nil {
			return File{}, f.refuse(err, "servers", name, key)
		}
		f.Servers = append(f.Servers, s)
	}
	return f, nil
}

func (f *File) decode(r io.Reader) (values map[string]any, err error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	text, err := project.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	// No-break spaces come with text copied from a web page. One that is meant is written as an escape.
	f.text = strings.NewReplacer("\r\n", "\n", "\u00a0", " ").Replace(string(text))
	if len(raw) > MaxSize || max(strings.Count(f.text, "\n"), strings.Count(f.text, "=")) > maxKeys {
		return nil, fmt.Errorf("%s is over the limit of %d MiB or %d lines or keys; make it smaller", f.name, MaxSize>>20, maxKeys)
	}
	if failure, ok := errors.AsType[*deployment.Failure](project.DecodeTOML(f.name, []byte(f.text), &values)); ok {
		return nil, errors.New(failure.Cause)
	}
	return values, nil
}

// fill stores a table's values in fields, or returns the key that it cannot.
func fill(table, fields map[string]any) (string, error) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		field, known := fields[key]
		if !known && (key == "env" || key == "headers") {
			return key, fmt.Errorf(`%s is not a key, since this file holds no values; name them as in secrets = ["API_KEY"]`, key)
		} else if !known {
			return key, fmt.Errorf("%.64q is not a key here; the nearest is %s", key, project.Nearest(key, slices.Sorted(maps.Keys(fields))))
		}
		if want := project.Assign(field, table[key]); want != "" {
			return key, fmt.Errorf("%s must be %s", key, want)
		}
	}
	return "", nil
}

// parseServer returns with an error the key that it is about.
func parseServer(name string, value any) (s Server, key string, err error) {
	if err := deployment.ValidateName(name); err != nil {
		return s, "", err
	}
	table, ok := value.(map[string]any)
	if !ok {
		return s, "", fmt.Errorf("%s must be a table; begin it with [servers.%[1]s]", name)
	}
	var written writtenSource
	if key, err := fill(table, map[string]any{
		"source": &written.source, "ref": &written.ref, "dir": &written.dir, "command": &written.command, "with": &written.with,
		"args": &s.Args, "shared": &s.Shared, "auto_deploy": (*string)(&s.AutoDeploy), "hidden_tools": &s.Hidden,
		"secrets": &s.Secrets, "team_keys": &s.TeamKeys, "member_keys": &s.MemberKeys, "egress": &s.Egress,
	}); err != nil {
		return s, key, err
	}
	if s.Source, key, err = written.parse(); err != nil {
		return s, key, err
	}
	if _, given := table["egress"]; given && len(s.Egress) == 0 {
		return s, "egress", errors.New(`an empty egress could mean either; write ["none"] or ["public"]`)
	}
	rules, egressErr := egress.ParseRules(s.Egress)
	s.Name = name
	s.Egress = rules.Strings()
	if s.Source.Kind == deployment.Remote && len(s.Args) > 0 {
		return s, "args", errors.New("a remote server takes no arguments; leave them out")
	}
	if s.Shared && len(s.MemberKeys) > 0 {
		return s, "member_keys", errors.New("a shared server has one process for everyone, so it cannot have member keys; leave out one of the two")
	}
	problems := map[string]error{
		"args":         deployment.ValidateArgs(s.Args),
		"auto_deploy":  deployment.ValidateAutoDeploy(s.AutoDeploy, s.Source),
		"egress":       egressErr,
		"hidden_tools": deployment.ValidateHidden(s.Hidden),
		"member_keys":  storedNames(s.MemberKeys, s.Source),
		"secrets":      storedNames(s.Secrets, s.Source),
		"team_keys":    storedNames(s.TeamKeys, s.Source),
	}
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		if problems[key] != nil {
			return s, key, problems[key]
		}
	}
	return s.tidy(), "", deployment.ValidateKeys(slices.Concat(s.Secrets, s.TeamKeys, s.MemberKeys)) // their limit is shared
}

// storedNames checks the names of variables, and respells them as the platform does.
func storedNames(names []string, source deployment.Source) error {
	for i, name := range names {
		if strings.ContainsAny(name, "=: ") { // not quoted, as the rest would be a secret
			return errors.New("list names alone, and give each its value with slipway secret set")
		}
		names[i] = source.Variable(name)
	}
	if err := deployment.ValidateKeys(names); err != nil {
		return err
	}
	return source.ValidateVariables(deployment.Blank(names))
}

// writtenSource is a source as a file's keys have it.
type writtenSource struct {
	source, ref, dir, command string
	with                      []string
}

func (w writtenSource) parse() (s deployment.Source, key string, err error) {
	if s, err = parseLocation(w.source); err != nil {
		return s, "source", err
	}
	if w.ref != "" && s.Ref != "" && w.ref != s.Ref {
		return s, "ref", errors.New("the source names another ref; give it once")
	}
	// The source is checked after each key, so that an error has the line of the one at fault.
	for _, part := range []struct {
		key string
		add func()
	}{
		{"ref", func() { s.Ref = cmp.Or(w.ref, s.Ref) }},
		{"dir", func() { s.Dir = cmp.Or(cleanPath(w.dir), s.Dir) }},
		{"command", func() { s.Command = w.command }},
		{"with", func() {
			for _, requirement := range w.with {
				s.Add(requirement)
			}
		}},
	} {
		part.add()
		if err := s.Validate(); err != nil {
			return s, part.key, err
		}
	}
	s.Upload = ""
	return s, "", nil
}

func parseLocation(text string) (deployment.Source, error) {
	switch text {
	case "":
		return deployment.Source{}, errors.New(`a server needs a source, as in source = "owner/repo"; a name with a dot is written in quotes`)
	case lastUpload:
		return deployment.Source{Kind: deployment.Upload, Upload: lastUpload}, nil
	}
	s, err := deployment.ParseSource(text)
	if err != nil {
		return s, err
	}
	s, credentials := s.TakeCredentials()
	if len(credentials) > 0 {
		return s, fmt.Errorf("a URL's user and query are secrets; leave them out, and name Authorization or %s in secrets", deployment.QueryVariable)
	}
	if s.Kind == deployment.Upload {
		s.Path = cleanPath(s.Path)
		if !fs.ValidPath(s.Path) || strings.Contains(s.Path, ":") {
			return s, errors.New("a folder or an archive must lie within this file's folder; name it from there, as in ./weather")
		}
		s.Path = strings.TrimSuffix("./"+s.Path, "/.")
	}
	return s, nil
}

// cleanPath reads a path alike on every system.
func cleanPath(text string) string {
	if text == "" {
		return ""
	}
	return path.Clean(strings.ReplaceAll(text, `\`, "/"))
}
