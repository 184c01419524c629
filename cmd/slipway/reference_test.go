package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	top       = "../.."
	generated = "<!-- Generated from cmd/slipway by `make docs`. -->\n\n"
)

// TestTheReferencesAreCurrent writes them if UPDATE_DOCS is set.
func TestTheReferencesAreCurrent(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "~/.local/share") // so that no default is this machine's
	for name, want := range map[string]string{"cli.md": cliReference(), "settings.md": settingsReference()} {
		path := filepath.Join(top, "docs", name)
		if os.Getenv("UPDATE_DOCS") != "" {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if readPage(t, path) != want {
			t.Errorf("docs/%s is out of date; run make docs", name)
		}
	}
}

func TestTheSettingsReferenceHasEveryVariableThatTheCodeNames(t *testing.T) {
	known := map[string]bool{"SLIPWAY_SUPERVISED": true} // between slipway's own processes
	for _, v := range variables() {
		known[v.name] = true
	}
	for _, cmd := range commandsUnder(new(cli).root()) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { known[twinOf(f)] = true })
	}
	named := regexp.MustCompile(`"((?:SLIPWAY|MCP)_[A-Z_]+)["=]`)
	for _, dir := range []string{"cmd", "pkg", "services"} {
		err := filepath.WalkDir(filepath.Join(top, dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, match := range named.FindAllStringSubmatch(readPage(t, path), -1) {
					if !known[match[1]] {
						t.Errorf("%s names %s; add it to cmd_environment.go", path, match[1])
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func settingsReference() string {
	var s settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.add(flags)
	var b strings.Builder
	b.WriteString("# Settings\n\n" + generated + "[Configuration](configuration.md) says where to put them. " +
		"A flag wins over its variable. Sizes need a unit (`512MiB`, `2GiB`), and so do durations (`90s`, `5m`).\n")
	for _, part := range []struct {
		title string
		flags *pflag.FlagSet
	}{{"Of every command", new(cli).root().PersistentFlags()}, {"Of `up` and `serve`", flags}} {
		fmt.Fprintf(&b, "\n## %s\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n", part.title)
		part.flags.VisitAll(func(f *pflag.Flag) {
			form, preset, meaning := describeFlag(f)
			b.WriteString(tableRow(form, code(twinOf(f)), preset, meaning))
		})
	}
	b.WriteString("\n## Only in the environment\n\n| Variable | Default | Meaning |\n|---|---|---|\n")
	for _, v := range variables() {
		b.WriteString(tableRow(code(v.name), code(v.preset), prose(v.meaning)))
	}
	return b.String()
}

func cliReference() string {
	root := new(cli).root()
	var index, pages strings.Builder
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Other:"}) {
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				links = append(links, fmt.Sprintf("[%s](#slipway-%[1]s)", cmd.Name()))
				describeCommand(&pages, cmd)
			}
		}
		index.WriteString(tableRow(strings.TrimSuffix(group.Title, ":"), strings.Join(links, ", ")))
	}
	return "# Commands\n\n" + generated + prose(root.Long) + "\n\nAll take [these flags](settings.md#of-every-command).\n\n" +
		"| Group | Commands |\n|---|---|\n" + index.String() + pages.String()
}

func describeCommand(b *strings.Builder, cmd *cobra.Command) {
	depth := strings.Count(cmd.CommandPath(), " ")
	fmt.Fprintf(b, "\n#%s %s\n\n", strings.Repeat("#", depth), cmd.CommandPath())
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(b, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	b.WriteString(helpText(cmp.Or(cmd.Long, cmd.Short+".")))
	fmt.Fprintf(b, "```sh\n%s\n```\n", regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))

	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	if cmd.Flags().Lookup("shutdown-timeout") != nil {
		new(settings).add(shared)
		b.WriteString("\nIt takes all the [settings](settings.md#of-up-and-serve).\n")
	}
	heading := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && shared.Lookup(f.Name) == nil {
			b.WriteString(heading + tableRow(describeFlag(f)))
			heading = ""
		}
	})
	for _, verb := range cmd.Commands() {
		if verb.IsAvailableCommand() && cmd.Name() != "completion" {
			describeCommand(b, verb)
		}
	}
}

// helpText keeps the columns of a paragraph that has indented lines.
func helpText(text string) (markdown string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n  ") {
			markdown += "```text\n" + paragraph + "\n```\n\n"
		} else {
			markdown += prose(paragraph) + "\n\n"
		}
	}
	return markdown
}

func describeFlag(f *pflag.Flag) (form, preset, meaning string) {
	value, meaning := pflag.UnquoteUsage(f)
	form = strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		form = "-" + f.Shorthand + ", " + form
	}
	switch {
	case f.Name == "node-mirror":
		preset = "Node's official site"
	case !slices.Contains([]string{"false", "0", "0s", "[]"}, f.DefValue):
		preset = code(filepath.ToSlash(f.DefValue))
	}
	return code(form), preset, prose(meaning)
}

func prose(text string) string {
	return strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`).Replace(text)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func tableRow(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}
