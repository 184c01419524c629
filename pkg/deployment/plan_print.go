package deployment

import (
	"fmt"
	"strconv"
	"strings"
)

// Command is the step as a person would type it, or its name if it carries a whole program.
func (s Step) Command() string {
	if strings.Contains(strings.Join(s.Args, ""), "\n") {
		return "(" + s.Name + ")"
	}
	if s.Script != "" {
		return s.Script
	}
	return commandLine(s.Args)
}

func commandLine(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if arg == "" || strings.ContainsAny(arg, " \t\n\"'$;|&()*") {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

// Section is a titled part of a plan, for people.
type Section struct {
	Title string
	Lines []string
}

// String is the plan as `slipway plan` prints it.
func (p Plan) String() string {
	var b strings.Builder
	for _, s := range p.Sections() {
		for _, line := range s.Lines {
			fmt.Fprintf(&b, "%-13s%s\n", s.Title, line)
			s.Title = ""
		}
	}
	return b.String()
}

// Sections describes the plan, leaving out those that would be empty.
func (p Plan) Sections() (all []Section) {
	section := func(title string, lines ...string) {
		s := Section{Title: title}
		for _, line := range lines {
			s.Lines = append(s.Lines, strings.ReplaceAll(line, RuntimePath, p.Runtime))
		}
		if len(lines) > 0 {
			all = append(all, s)
		}
	}
	runtime := strings.TrimSpace(p.Runtime + " " + strings.Join(p.Versions, " and "))
	if p.Prefer != "" {
		runtime += ", preferably " + p.Prefer
	}
	section("Runtime", runtime)
	section("Folder", p.Dir)
	install := p.describe(p.Install)
	if p.Reinstall != "" {
		install = append(install, "on every deployment, as "+p.Reinstall)
	}
	section("Install", install...)
	section("Build", p.describe(p.Build)...)
	var entries []string
	for _, e := range p.Entries {
		entries = append(entries, fmt.Sprintf("%s  (%s)", e.File, e.Reason))
	}
	if len(entries) > 1 {
		entries = append([]string{"the first of these that exists after the build:"}, entries...)
	}
	section("Entry", entries...)
	if len(p.Args) > 0 {
		section("Arguments", commandLine(p.Args))
	}
	section("Transport", strings.Fields(p.Transport)...)
	section("Writable", p.Writable...)
	section("Watch", p.Watch...)
	section("Programs", p.Programs...)
	section("Variables", p.RequiredEnv...)
	section("Why", p.Reasons...)
	return all
}

func (p Plan) describe(steps []Step) []string {
	var lines []string
	for _, s := range steps {
		line := s.Command()
		if s.Rebuild {
			line += " <packages with install scripts, if any>"
		}
		if s.Dir != p.Dir {
			line += "  (in " + s.Dir + ")"
		}
		lines = append(lines, line)
		for _, f := range s.Fallbacks {
			if f.When == "" {
				lines = append(lines, "  else "+f.Command())
			}
		}
	}
	return lines
}
