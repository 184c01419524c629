package importfile

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// invocation is what a command line comes to.
type invocation struct {
	source    deployment.Source
	args      []string
	variables map[string]string
}

var (
	errLocal = errors.New("it runs a program or a file on your machine; deploy that server's folder or repository with slipway deploy")

	nodeRunner   = regexp.MustCompile(`^(npx|bunx|pnpx|(npm (exec|x)|bun x|(pnpm|yarn) dlx))( |$)`)
	pythonRunner = regexp.MustCompile(`^(uvx|uv tool run|pipx run)( |$)`)
	// wrapper is what only starts the rest of a command line.
	wrapper = regexp.MustCompile(`(?i)^(cmd( /[dsq])* /[ck]|(ba|z)?sh -l?c|(powershell|pwsh)( -NoProfile)? -c(ommand)?|wsl( -e| --exec| --)?|env)( |$)`)
	// wholeLine is a command that has its arguments in it, and not a path with spaces.
	wholeLine     = regexp.MustCompile(`^[\w.-]+ `)
	windowsSuffix = regexp.MustCompile(`\.(exe|cmd|bat|ps1)$`)
	assignment    = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)`)
)

// maxWrappers bounds the shells and assignments in front of a command.
const maxWrappers = 32

// readCommand takes shells and assignments off the front of a command line, until it finds a runner of packages.
func (c *conversion) readCommand(run *invocation, words []string) error {
	for range maxWrappers {
		if len(words) > 0 && (wholeLine.MatchString(words[0]) || assignment.MatchString(words[0]) && len(words) == 1) {
			split := project.Words(words[0])
			if len(split) == 0 {
				return errors.New("its command needs a shell; give it as a command with args")
			}
			words = append(split, words[1:]...)
		}
		if len(words) == 0 {
			break
		}
		if pair := assignment.FindStringSubmatch(words[0]); pair != nil {
			run.variables[pair[1]] = pair[2]
			words = words[1:]
			continue
		}
		if rest, ok := after(nodeRunner, words); ok {
			return c.readRunner(run, deployment.NPM, rest)
		}
		if rest, ok := after(pythonRunner, words); ok {
			return c.readRunner(run, deployment.PyPI, rest)
		}
		if rest, ok := after(wrapper, words); ok {
			words = rest
			continue
		}
		switch programName(words[0]) {
		case "mcp-remote":
			return c.readMCPRemote(run, words[1:])
		case "docker", "podman":
			return errors.New("it runs a container, and slipway builds from source; deploy the image's repository or package with slipway deploy")
		default:
			return errLocal
		}
	}
	return errLocal
}

// programName is a program without its folder and its Windows suffix, in lower case.
func programName(word string) string {
	base := path.Base(strings.ReplaceAll(word, `\`, "/"))
	return windowsSuffix.ReplaceAllString(strings.ToLower(base), "")
}

// after returns the words that follow a pattern, if a command line begins with it.
func after(pattern *regexp.Regexp, words []string) ([]string, bool) {
	line := append([]string{programName(words[0])}, words[1:]...)
	for i, word := range line {
		line[i] = strings.ReplaceAll(word, " ", "_") // one word that holds spaces is not several
	}
	matched := len(strings.Fields(pattern.FindString(strings.Join(line, " "))))
	return words[matched:], matched > 0
}

var (
	switches = regexp.MustCompile(`^(-[yq]+|-v+|-n|-U|--(yes|quiet|silent|verbose|bun|isolated|refresh|reinstall|upgrade|native-tls|` +
		`no-(cache|progress|config|fund|audit|update-notifier)|prefer-(online|offline)|ignore-existing))$`)
	// These take a value, and change nothing in what is installed.
	harmless = []string{"--loglevel", "--cache", "--cache-dir", "--link-mode", "--refresh-package", "--reinstall-package", "--upgrade-package", "--color"}
)

// readRunner reads the arguments of npx, uvx or one of their like.
func (c *conversion) readRunner(run *invocation, kind deployment.Kind, words []string) (err error) {
	var from, with []string
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		flag, value, joined := strings.Cut(words[0], "=")
		words = words[1:]
		if flag == "--" || switches.MatchString(flag) {
			continue
		}
		if !joined && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		switch python := kind == deployment.PyPI; {
		case flag == "--from", flag == "--spec", flag == "--package", flag == "-p" && !python:
			from = append(from, value)
		case python && (flag == "--with" || flag == "-w"):
			with = append(with, value)
		case python && (flag == "--python" || flag == "-p"):
			c.note("its choice of Python is left out; slipway chooses among the host's")
		case !slices.Contains(harmless, flag):
			return fmt.Errorf("the option %.40s has no equal in slipway, which installs from the host's registries; take it out if the server can do without", flag)
		}
	}
	if len(words) == 0 || len(from) > 1 {
		return errors.New("its command must name one package")
	}
	spec, command := words[0], ""
	if len(from) == 1 {
		spec, command = from[0], words[0]
	}
	run.args = words[1:]
	if kind == deployment.NPM && len(run.args) > 0 && run.args[0] == "--" {
		run.args = run.args[1:]
	}
	if run.source, err = readSpec(kind, spec); err != nil {
		return err
	}
	run.source.Command = command
	switch s := &run.source; {
	case s.Kind == deployment.NPM && s.Package == "mcp-remote":
		return c.readMCPRemote(run, run.args)
	case s.Kind == deployment.NPM && slices.Contains([]string{"tsx", "ts-node", "node"}, s.Package):
		return errLocal
	case s.Kind == deployment.PyPI:
		for _, requirement := range with {
			s.Add(requirement)
		}
	case len(with) > 0:
		c.note("--with is left out; a repository gets the dependencies that it lists")
	}
	return nil
}

var (
	namedURL = regexp.MustCompile(`^[\w.,\[\]-]+ ?@ ?(git\+|github:)`)
	gitSpec  = regexp.MustCompile(`^(git[+@:]|github:|https?://|[\w-]+/[\w.-]+(#|$))`)
	fileSpec = regexp.MustCompile(`^([./~\\]|[A-Za-z]:[/\\]|file:|\$\{)`)
)

func readSpec(kind deployment.Kind, spec string) (deployment.Source, error) {
	spec = namedURL.ReplaceAllString(spec, "$1")
	switch {
	case fileSpec.MatchString(spec):
		return deployment.Source{}, errLocal
	case !gitSpec.MatchString(spec):
		return deployment.ParseSource(string(kind) + ":" + spec)
	}
	source, err := deployment.ParseSource(spec)
	if err == nil && source.Kind != deployment.GitHub {
		err = errors.New("it installs from a file or a URL that is not a GitHub repository; download that, and deploy it with slipway deploy")
	}
	return source, err
}

// readMCPRemote reads the arguments of a bridge to a remote server, which slipway has no need of.
func (c *conversion) readMCPRemote(run *invocation, words []string) (err error) {
	*run = invocation{variables: map[string]string{}}
	address := ""
	for i, word := range words {
		header, joined := strings.CutPrefix(word, "--header=")
		if joined || i > 0 && words[i-1] == "--header" {
			name, value, err := deployment.ParseHeader(header)
			if err != nil {
				return err
			}
			// mcp-remote fills a header in from its own environment.
			run.variables[name] = reference.ReplaceAllStringFunc(value, func(match string) string {
				if own := c.Env[strings.Trim(match, "${}")]; own != nil && len(value) < 1024 {
					return string(*own)
				}
				return match
			})
		} else if address == "" && (strings.Contains(word, "://") || strings.HasPrefix(word, "${")) {
			address = word
		}
	}
	run.source, err = c.remote(address)
	return err
}
