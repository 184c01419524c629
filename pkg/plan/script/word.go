package script

import (
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknown stands for a part of a word that only running the script would tell.
	unknown = "\uE000"
	// root stands for the repository's absolute path.
	root = "/\uE001"
	// maxValue keeps a variable that doubles itself from filling memory.
	maxValue = 4096
)

var escape = regexp.MustCompile(`\\(.)`)

// fields expands words as far as can be done without running anything.
func (c *checker) fields(s *scope, words []*syntax.Word) []string {
	var fields []string
	for _, word := range words {
		text := c.text(s, word)
		if _, bare := word.Parts[0].(*syntax.ParamExp); bare && len(word.Parts) == 1 {
			fields = append(fields, strings.Fields(text)...)
		} else {
			fields = append(fields, text)
		}
	}
	return fields
}

func (c *checker) text(s *scope, word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return c.join(s, word.Parts, false)
}

func (c *checker) join(s *scope, parts []syntax.WordPart, quoted bool) string {
	var b strings.Builder
	for _, part := range parts {
		text := unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text = escape.ReplaceAllStringFunc(part.Value, func(pair string) string {
				if quoted && !strings.ContainsAny(pair[1:], "\"\\$`") {
					return pair
				}
				return pair[1:]
			})
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = c.join(s, part.Parts, true)
		case *syntax.ParamExp:
			text = s.variable(part)
		case *syntax.CmdSubst:
			text = c.substitution(s, part.Stmts)
		}
		c.bytes += len(text)
		if c.bytes > maxTotal {
			c.spend(s, 0)
			return ""
		}
		b.WriteString(text)
	}
	return b.String()
}

func (s *scope) variable(p *syntax.ParamExp) string {
	if p.Param == nil || p.Length || p.Excl || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return unknown
	}
	name := p.Param.Value
	switch value, set := s.vars[name]; {
	case set:
		return value
	case name == "HOME":
		return "~"
	case name == "PWD":
		return s.dir
	case (name == "0" || name == "BASH_SOURCE") && s.file != "":
		return s.file
	}
	return unknown
}

// substitution knows the commands by which scripts find their own folder and
// their programs: dirname, pwd, `cd DIR && pwd`, which and `command -v`.
func (c *checker) substitution(s *scope, stmts []*syntax.Stmt) string {
	if len(stmts) != 1 {
		return unknown
	}
	if both, ok := stmts[0].Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		if cd := c.call(s, both.X); len(cd) > 1 && cd[0] == "cd" {
			return c.substitution(s.in(cd[len(cd)-1]), []*syntax.Stmt{both.Y})
		}
	}
	switch args := c.call(s, stmts[0]); {
	case len(args) == 1 && args[0] == "pwd":
		return s.dir
	case len(args) < 2 || strings.Contains(args[len(args)-1], unknown):
	case args[0] == "dirname":
		return path.Dir(args[len(args)-1])
	case args[0] == "which" || args[0] == "command" && args[1] == "-v":
		return args[len(args)-1]
	}
	return unknown
}

func (c *checker) call(s *scope, stmt *syntax.Stmt) []string {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && c.spend(s, 0) {
		return c.fields(s, call.Args)
	}
	return nil
}

// secretPath matches at the start of a path, so fixtures/etc/passwd and ~/.sshrc pass.
var secretPath = regexp.MustCompile(`(?:^|[\s"'=:,(@<])((?:\.\./)*(?:\.\.)?/+etc/+passwd|(?:~\w*|/root|/home/[^/\s]+)/+\.(?:ssh|aws))(?:$|[^\w.-])`)

func (c *checker) checkNames(s *scope, words ...string) {
	for _, word := range words {
		if match := secretPath.FindStringSubmatch(word); match != nil {
			c.refuse(s, "names "+show(match[1])+", and a build has no business with the host's accounts and keys", "remove that")
		}
	}
}

// show quotes words for a message.
func show(words ...string) string {
	text := strings.NewReplacer(unknown, "…", root, ".").Replace(strings.Join(words, " "))
	text = strings.Map(func(r rune) rune { return max(r, ' ') }, text)
	if runes := []rune(text); len(runes) > 80 {
		text = string(runes[:80]) + "…"
	}
	return "`" + text + "`"
}
