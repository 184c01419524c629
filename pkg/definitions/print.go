package definitions

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// listWidth is the longest list that stays on one line.
const listWidth = 80

// String is the file's text. The same definitions always give the same bytes.
func (f File) String() string {
	var b strings.Builder
	b.WriteString("# For slipway apply. Secrets are named here, and set with slipway secret set.\n")
	if f.Team != "" {
		fmt.Fprintf(&b, "team = %s\n", quote(f.Team))
	}
	for _, s := range f.Servers {
		name := s.Name
		if strings.Contains(name, ".") {
			name = quote(name)
		}
		fmt.Fprintf(&b, "\n[servers.%s]\n", name)
		for _, e := range s.entries() {
			if e.value != "" {
				fmt.Fprintf(&b, "%s = %s\n", e.key, e.value)
			}
		}
	}
	b.WriteString("\n[end] # stays last, to show that the file is whole\n")
	return b.String()
}

// entry is a key and its value in TOML, which is empty for the default.
type entry struct{ key, value string }

func (s Server) entries() []entry {
	shared := ""
	if s.Shared {
		shared = "true"
	}
	return []entry{
		{"source", text(spell(s.Source))},
		{"ref", text(s.Source.Ref)},
		{"dir", text(s.Source.Dir)},
		{"command", text(s.Source.Command)},
		{"with", list(strings.Fields(s.Source.With))},
		{"egress", list(s.Egress)},
		{"args", list(s.Args)},
		{"shared", shared},
		{"auto_deploy", text(string(s.AutoDeploy))},
		{"hidden_tools", list(s.Hidden)},
		{"secrets", list(s.Secrets)},
		{"team_keys", list(s.TeamKeys)},
		{"member_keys", list(s.MemberKeys)},
	}
}

// spell is a source without the parts that have keys of their own.
func spell(s deployment.Source) string {
	switch {
	case s.Kind == deployment.Upload && s.Path == "":
		return lastUpload
	case s.Kind == deployment.Upload:
		return s.Path
	case s.Kind == deployment.Remote:
		return s.URL
	case s.Published():
		return string(s.Kind) + ":" + s.Requirement()
	case s.Tree != "":
		return (&url.URL{Scheme: "https", Host: "github.com", Path: "/" + s.Owner + "/" + s.Repo + "/tree/" + s.Tree}).String()
	}
	return "github:" + s.Owner + "/" + s.Repo // without the prefix, a repository named x.zip would be a file
}

func text(value string) string {
	if value == "" {
		return ""
	}
	return quote(value)
}

func list(items []string) string {
	if len(items) == 0 {
		return ""
	}
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	if line := "[" + strings.Join(quoted, ", ") + "]"; len(line) <= listWidth {
		return line
	}
	return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
}

// quote escapes more than a TOML encoder does: all that a reviewer could not see, or a terminal would obey.
func quote(value string) string {
	b := []byte{'"'}
	for _, r := range value {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case unicode.IsPrint(r):
			b = append(b, string(r)...)
		case r <= 0xffff:
			b = fmt.Appendf(b, `\u%04X`, r)
		default:
			b = fmt.Appendf(b, `\U%08X`, r)
		}
	}
	return string(append(b, '"'))
}
