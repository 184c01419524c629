package spawner

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	maxMissing = 10
	// maxComplaint passes over minified source, which Node prints above an error.
	maxComplaint = 500
	capitals     = `[A-Z][A-Z0-9_]{2,}`
)

var (
	// These each find one name, however it is spelt.
	namedMissing = []*regexp.Regexp{
		regexp.MustCompile(`(?m)^\W*KeyError: '(` + capitals + `)'`),
		// zod's issues as JSON or as Node prints them, and prettified.
		regexp.MustCompile(`received"?: ["']undefined["'],\s+"?path"?: \[\s*["'](` + capitals + `)["']\s*\]`),
		regexp.MustCompile(`path"?: \[\s*["'](` + capitals + `)["']\s*\],\s+"?message"?: ["'][^\n]*received undefined`),
		regexp.MustCompile(`(?:received undefined|Required)\s+→ at (` + capitals + `)`),
		regexp.MustCompile(`(` + capitals + `)"?: (?:\{\s*"?_?errors"?: )?\[\s*["'][^\n]*(?:Required|received undefined)`),
	}
	settingsError = regexp.MustCompile(`validation errors? for \w*(?:Settings|Config|Env)|pydantic_settings`)
	settingsField = regexp.MustCompile(`(?m)^(\w+)\r?\n +[Ff]ield required`)

	complaint = regexp.MustCompile(`(?i)\b(missing|required|requires|needs?|unset|undefined|empty|must|please (set|provide|configure|export)|` +
		`(not|n't) (been )?(set|defined|found|provided|configured|specified)|no [\w ]+ (set|found|provided|configured))\b|isn't set|(^|[.:;,] |["'])set (the )?\w+`)
	harmless = regexp.MustCompile(`(?i)\b(warn(ing)?|info|debug|optional|defaulting|using default|falling back|disabled|usage|arguments?|` +
		`(Reference|Name|Import|Attribute|Syntax|Type|ModuleNotFound)Error)\b|^\s*(--?\w|at |File ")`)
	// A name is known by its underscore, or else by the words beside it.
	variable = regexp.MustCompile(`(?:^|[^\w/.-]|env\.)([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b(?:[^./]|\.\W|\.?$)|` +
		`(?i:variables?|env var|env|key):? ["'$` + "`" + `]?(` + capitals + `)\b|` +
		`(?:^|: |["'$` + "`" + `])(` + capitals + `)["'` + "`" + `]? (?:env|is (?:missing|required|not set)|not set|must be set)`)
	notVariable = regexp.MustCompile(`^(ERR_.*|.*_NOT_FOUND|.*_ERROR|ERROR|FATAL|URL|API|JSON|HTTP|MCP|LANG|NODE_ENV|XDG_CACHE_HOME)$`)
)

// missingVariables reads the output of a server that failed for the variables that it asks for and does not have.
func missingVariables(output string, set func(name string) bool) (names []string) {
	add := func(name string) {
		settable := deployment.ValidateEnv(map[string]string{name: ""}) == nil && !notVariable.MatchString(name)
		if settable && !set(name) && !slices.Contains(names, name) && len(names) < maxMissing {
			names = append(names, name)
		}
	}
	for _, pattern := range namedMissing {
		for _, match := range pattern.FindAllStringSubmatch(output, -1) {
			add(match[1])
		}
	}
	if settingsError.MatchString(output) {
		for _, match := range settingsField.FindAllStringSubmatch(output, -1) {
			if !set(match[1]) {
				add(strings.ToUpper(match[1]))
			}
		}
	}
	listing := false // a complaint that ends in a colon has its names on the lines below
	for line := range strings.Lines(output) {
		line = strings.TrimRight(line, " \r\n")
		item := listing && listItem.MatchString(line)
		complains := len(line) <= maxComplaint && complaint.MatchString(line) && !harmless.MatchString(line) && !sourceCode.MatchString(line)
		listing = item || complains && strings.HasSuffix(line, ":")
		if !item && !complains {
			continue
		}
		for _, match := range variable.FindAllStringSubmatch(strings.ReplaceAll(line, ",", " , "), -1) {
			add(match[1] + match[2] + match[3])
		}
	}
	return names
}

var (
	listItem = regexp.MustCompile(`^\s*(?:[-*•] +)?` + capitals + `\b`)
	// A traceback quotes the source, where a name in capitals is as likely a constant.
	sourceCode = regexp.MustCompile(`^\s*(raise|throw|if|const|let|var|return|assert)\b|\bthrow `)
)

// wantOf is the failure of a server that lacks variables. Setting them finishes its deployment.
func wantOf(names []string, server, evidence string) *deployment.Failure {
	failure := &deployment.Failure{
		Cause: "the server needs the variable " + names[0] + ", which is not set: " + evidence,
		Next:  "slipway secret set " + server + " " + names[0],

		Variables: names,
	}
	if len(names) > 1 {
		failure.Cause = "the server needs the variables " + strings.Join(names, ", ") + ", which are not set: " + evidence
		failure.Next = "slipway secret set " + server + " " + strings.Join(names, "=… ") + "=…"
	}
	return failure
}
