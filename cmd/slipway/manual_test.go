package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	headings    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(top, pattern))
		for _, path := range paths {
			pages[path] = readPage(t, path)
		}
	}
	if len(pages) < 10 {
		t.Fatalf("found only %d pages", len(pages))
	}
	return pages
}

// slipwayArgs returns what follows the program in a command, which may start it through another, such as sudo.
func slipwayArgs(words []string) []string {
	for i, word := range words {
		runsIt := i == 0 || slices.Contains([]string{"sudo", "--", "control", "Delegate=yes"}, words[i-1])
		if runsIt && slices.Contains([]string{"slipway", "bin/slipway", "slipway-admin"}, word) {
			return words[i+1:]
		}
	}
	return nil
}

// parseScript takes each slipway command of a script as far as running it, and returns their paths.
func parseScript(script string) (paths []string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	shell := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "value" })}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || !slices.ContainsFunc(call.Args, func(w *syntax.Word) bool { return strings.Contains(w.Lit(), "slipway") }) {
			continue
		}
		words := make([]string, len(call.Args))
		for i, word := range call.Args {
			if words[i] = "value"; !slices.ContainsFunc(word.Parts, isSubstitution) {
				var failed error
				words[i], failed = expand.Literal(shell, word)
				err = errors.Join(err, failed)
			}
		}
		if args := slipwayArgs(words); len(args) > 0 {
			path, failed := parseCommand(args)
			if paths = append(paths, path); failed != nil {
				err = errors.Join(err, fmt.Errorf("%q: %w", words, failed))
			}
		}
	}
	return paths, err
}

func isSubstitution(part syntax.WordPart) bool {
	_, is := part.(*syntax.CmdSubst)
	return is
}

func parseCommand(args []string) (path string, err error) {
	cmd, rest, err := new(cli).root().Find(args)
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return cmd.CommandPath(), err
	}
	return cmd.CommandPath(), errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// parseMention checks the command and the flags of a line in prose, which may leave arguments out or have placeholders.
func parseMention(args []string) error {
	cmd, rest, err := new(cli).root().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if cmd.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z-]+$`).MatchString(rest[0]) && rest[0][0] != '-' {
		return cmd.ValidateArgs(rest[:1])
	}
	line, _, _ := strings.Cut(strings.Join(rest, " "), "-- ")
	for _, flag := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(line, -1) {
		if cmd.Flag(flag[1]) == nil {
			return fmt.Errorf("%s has no %s", cmd.CommandPath(), flag[0])
		}
	}
	return nil
}

func TestWrongCommandsAreCaught(t *testing.T) {
	for _, line := range []string{"slipway deplyo", "sudo slipway ls --lnog", "true && slipway secret put a", "x -- slipway team frob"} {
		if _, err := parseScript(line); err == nil || parseMention(slipwayArgs(strings.Fields(strings.TrimPrefix(line, "true &&")))) == nil {
			t.Errorf("%q passes", line)
		}
	}
	for _, line := range []string{"slipway status", "A=1 slipway up --memory 12"} {
		if _, err := parseScript(line); err == nil {
			t.Errorf("%q passes", line)
		}
	}
}

func TestEveryCommandHasAnExampleOfItselfThatParses(t *testing.T) {
	for _, cmd := range commandsUnder(new(cli).root()) {
		if cmd.IsAdditionalHelpTopicCommand() {
			continue
		}
		paths, err := parseScript(cmd.Example)
		if err != nil {
			t.Errorf("%s: %v", cmd.CommandPath(), err)
		}
		if !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path+" ", cmd.CommandPath()+" ") }) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	makefile := readPage(t, filepath.Join(top, "Makefile"))
	for path, page := range manual(t) {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			if block[1] == "sh" {
				if _, err := parseScript(block[2]); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			} else if block[1] == "" && strings.Contains("\n"+block[2], "\nslipway ") {
				t.Errorf("%s: mark this block as sh:\n%s", path, block[2])
			}
		}
		for _, span := range codeSpan.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			if args := slipwayArgs(strings.Fields(span[1])); len(args) > 0 && !strings.HasSuffix(args[0], ",") {
				if err := parseMention(args); err != nil {
					t.Errorf("%s: %s: %v", path, span[0], err)
				}
			}
		}
		for _, target := range regexp.MustCompile("(?m)(?:`|^)make ([a-z-]+)(?:`|$| +[#A-Z])").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(makefile, "\n"+target[1]+":") {
				t.Errorf("%s: there is no make %s", path, target[1])
			}
		}
	}
}

// anchors are those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	seen := map[string]int{}
	for _, heading := range headings.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		text := codeSpan.ReplaceAllString(fenced.ReplaceAllString(page, ""), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0][1:])
			}
		}
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(pages[filepath.Join(top, "README.md")], name+")") {
			t.Errorf("the README does not lead to %s", name)
		}
	}
}
