package deployment

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on what a user may set.
const (
	MaxVariables = 100
	MaxValue     = 32 << 10 // of one variable
	maxArgs      = 100
	maxArgsSize  = 32 << 10 // of all arguments together
	maxHidden    = 1000
	maxToolName  = 128
	maxName      = 63
)

var (
	namePattern     = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	notName         = regexp.MustCompile(`[^a-z0-9]+`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,127}$`)
	// These decide what code a loader, a shell or a runtime runs, or where the sandbox keeps things.
	// Names are matched in any case, as Windows reads them.
	refusedVariable = regexp.MustCompile(`(?i)^(` +
		`LD_(PRELOAD|AUDIT|LIBRARY_PATH|ORIGIN_PATH|DEBUG.*|PROFILE.*)|DYLD_.*|GLIBC_TUNABLES|GCONV_PATH|LOCPATH|NLSPATH|` +
		`OPENSSL_(CONF|ENGINES|MODULES)|PATH|HOME|TMPDIR|IFS|BASH_ENV|BASHOPTS|SHELLOPTS|PS4|` +
		`NODE_(OPTIONS|PATH|REPL_EXTERNAL_MODULE)|BUN_OPTIONS|` +
		`PYTHON(PATH|HOME|STARTUP|USERBASE|EXECUTABLE|PLATLIBDIR|INSPECT|BREAKPOINT)|VIRTUAL_ENV|` +
		`PERL5(OPT|LIB)|RUBY(OPT|LIB)|JAVA_TOOL_OPTIONS|_JAVA_OPTIONS|JDK_JAVA_OPTIONS)$`)
)

// ValidateName checks the name of a server, a team or a member. Names are parts of URLs.
func ValidateName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%.70q is not a valid name; use up to 63 lower-case letters, digits, '-', '_' and '.', beginning with a letter or a digit", name)
	}
	return nil
}

// NameOf makes a valid name of any text, or returns "" if nothing of it is left.
func NameOf(text string) string {
	name := strings.Trim(notName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return strings.TrimRight(name[:min(len(name), maxName)], "-")
}

// ValidateEnv checks a server's variables. Its errors never hold a value.
func ValidateEnv(env map[string]string) error {
	if len(env) > MaxVariables {
		return fmt.Errorf("a server may have %d variables, and this makes %d; give fewer", MaxVariables, len(env))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch value := env[name]; {
		case !variablePattern.MatchString(name):
			return fmt.Errorf("%.24q is not a valid name for a variable; use up to 128 letters, digits and '_' (in a header also '-'), not beginning with a digit", name)
		case refusedVariable.MatchString(name):
			return fmt.Errorf("%s cannot be set, since it changes how programs are found or loaded; leave it out", name)
		case len(value) > MaxValue:
			return fmt.Errorf("the value of %s has %d bytes, and the limit is %d KB; give a shorter one", name, len(value), MaxValue>>10)
		case !isText(value):
			return fmt.Errorf("the value of %s holds a NUL or is not UTF-8; encode it, for example as base64", name)
		}
	}
	return nil
}

// ValidateArgs checks the arguments that a server is started with.
func ValidateArgs(args []string) error {
	if len(args) > maxArgs {
		return fmt.Errorf("a server may have %d arguments, and these are %d; give fewer", maxArgs, len(args))
	}
	size := 0
	for i, arg := range args {
		if !isText(arg) {
			return fmt.Errorf("argument %d holds a NUL or is not UTF-8; encode it, for example as base64", i+1)
		}
		size += len(arg)
	}
	if size > maxArgsSize {
		return fmt.Errorf("the arguments have %d bytes, and the limit is %d KB; give shorter ones", size, maxArgsSize>>10)
	}
	return nil
}

// ValidateHidden checks the names of the tools to hide.
func ValidateHidden(tools []string) error {
	if len(tools) > maxHidden {
		return fmt.Errorf("a server may hide %d tools, and these are %d; give fewer", maxHidden, len(tools))
	}
	for _, name := range tools {
		if name == "" || len(name) > maxToolName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("%.70q is not the name of a tool; give up to %d bytes of text, as slipway tools shows it", name, maxToolName)
		}
	}
	return nil
}

// ValidateAutoDeploy checks a mode, or none for the default, against the source that it is for.
func ValidateAutoDeploy(mode AutoDeploy, source Source) error {
	switch {
	case mode == "" || mode == Off:
	case mode != OnPush && mode != OnChecks:
		return fmt.Errorf("%.70q is not a mode of auto-deploy; use push, checks or off", mode)
	case source.Kind != GitHub:
		return errors.New("nobody can push to a folder, an archive, a package or a remote server; deploy from GitHub to use auto-deploy")
	}
	return nil
}

// Differences names the variables that are not the same in both settings, then args, shared and member-keys.
func (s Settings) Differences(other Settings) []string {
	var names []string
	ours, theirs := s.Variables(), other.Variables()
	for _, env := range []map[string]string{ours, theirs} {
		for name := range env {
			if ours[name] != theirs[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if !slices.Equal(s.Args, other.Args) {
		names = append(names, "args")
	}
	if s.Shared != other.Shared {
		names = append(names, "shared")
	}
	if !slices.Equal(s.MemberKeys, other.MemberKeys) {
		names = append(names, "member-keys")
	}
	return names
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
