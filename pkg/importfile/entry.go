package importfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// server is an entry as clients write it.
type server struct {
	Name, Command           string
	Args                    []scalar
	Env, Headers            map[string]*scalar
	EnvFile                 string
	URL, ServerURL, HTTPURL string
	Disabled                bool
	Enabled                 *bool

	Repository string `json:"repository_url"`
	Branch     string `json:"git_branch"`
	Commit     string `json:"git_commit_sha"`
	Source     any
}

// scalar is text, or a number or a boolean as it was written.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if bytes.ContainsAny(text[:1], `"[{`) {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// conversion is one entry on its way to a request.
type conversion struct {
	Entry
	Options
	server
	inputs []input
}

func convert(k keyed, o Options, inputs []input) Entry {
	c := conversion{Options: o, inputs: inputs}
	err := json.Unmarshal(k.json, &c.server)
	c.Key = cmp.Or(k.key, c.Name)
	c.Entry.Disabled = c.server.Disabled || c.Enabled != nil && !*c.Enabled
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s; correct the file", cmp.Or(wrong.Field, "an entry or a value in it"), wrong.Value)
	}
	if err == nil && !c.Entry.Disabled {
		err = c.take()
	}
	if err != nil || c.Entry.Disabled {
		return Entry{Key: c.Key, Disabled: c.Entry.Disabled, Err: err}
	}
	return c.Entry
}

// take fills in the request.
func (c *conversion) take() error {
	run, err := c.invocation()
	if err != nil {
		return err
	}
	if run.source, err = c.repository(run.source); err != nil {
		return err
	}
	variables := run.variables
	if run.source.Kind != deployment.Remote {
		addAll(variables, c.Env)
	} else {
		addAll(variables, c.Headers)
	}
	r := &c.Request
	r.Source, r.Env = run.source, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		c.setVariable(r.Source.Variable(name), variables[name])
	}
	for i, arg := range run.args {
		if err := c.addArgument(i+1, arg); err != nil {
			return err
		}
	}
	if c.EnvFile != "" {
		c.note("its envFile is not read; pass that file to slipway secret set --env-file")
	}
	if err := r.Source.Validate(); err != nil {
		return err
	}
	if err := deployment.ValidateEnv(r.Env); err != nil {
		return err
	}
	if err := r.Source.ValidateVariables(r.Env); err != nil {
		return err
	}
	return deployment.ValidateArgs(r.Args)
}

func addAll(to map[string]string, from map[string]*scalar) {
	for name, value := range from {
		if value != nil {
			to[name] = string(*value)
		}
	}
}

func (c *conversion) invocation() (invocation, error) {
	run := invocation{variables: map[string]string{}}
	words := []string{strings.TrimSpace(c.Command)}
	for _, arg := range c.Args {
		words = append(words, string(arg))
	}
	var err error
	switch address := cmp.Or(c.URL, c.ServerURL, c.HTTPURL); {
	case c.Command != "":
		err = c.readCommand(&run, words)
		if errors.Is(err, errLocal) && c.fromRepository() { // the plan finds how to start it
			return invocation{variables: run.variables}, nil
		}
	case address != "":
		run.source, err = c.remote(address)
	case c.Repository == "":
		err = errors.New("it has no command, url or repository_url")
	}
	return run, err
}

func (c *conversion) remote(address string) (deployment.Source, error) {
	address, err := c.expand(address, true)
	if err != nil {
		return deployment.Source{}, fmt.Errorf("its URL %w", err)
	}
	source, err := deployment.ParseSource(address)
	if !strings.Contains(address, "://") || err == nil && source.Kind != deployment.Remote {
		return source, errors.New("its URL is not that of a remote server; it must look like https://HOST/PATH")
	}
	if placeholder.MatchString(address) {
		c.note("its URL seems to hold a placeholder")
	}
	return source, err
}

func (c *conversion) fromRepository() bool {
	return c.Repository != "" && (c.Source == nil || c.Source == "github")
}

// repository lays DeployStack's fields over what the command names. A catalogue's entry for a package also has a
// repository_url, which then only tells where its code is.
func (c *conversion) repository(named deployment.Source) (deployment.Source, error) {
	if c.Repository != "" && (named.Kind == "" || c.Source == "github" && named.Kind != deployment.Remote) {
		source, err := deployment.ParseSource(c.Repository)
		if err != nil || source.Kind != deployment.GitHub {
			return source, errors.New("its repository_url is not that of a GitHub repository")
		}
		if !named.Same(source) {
			source.Command = named.Command
			named = source
		}
	}
	if ref := cmp.Or(c.Commit, c.Branch); ref != "" && named.Kind == deployment.GitHub {
		treeDir := strings.Trim(strings.TrimPrefix(named.Tree, c.Branch), "/")
		named.Ref = ref
		named.Dir = cmp.Or(named.Dir, treeDir)
		named.Tree = ""
		if c.Commit != "" && c.Branch != "" {
			c.note("it stays at git_commit_sha; to follow its branch, deploy it with --ref %s", c.Branch)
		}
	}
	return named, nil
}

var (
	placeholder = regexp.MustCompile(`(?i)(^|[^a-z0-9])(your[-_ ]?(\w*[-_ ])?(api|key|token|secret|pass|user|access|id)|your[-_ ]|` +
		`(replace|change)[-_ ]?(me|this|with)|placeholder|xxxx)|[-_ ]here$|<[\w -]+>|\.\.\.$|/path/to/`)
	localPath = regexp.MustCompile(`(^|=|:///?)(~|\.\.?|/(Users|home|Volumes|mnt|path/to))([/\\]|$)|(^|=)[A-Za-z]:[/\\]`)
)

func (c *conversion) setVariable(name, text string) {
	value, err := c.expand(text, false)
	if err != nil {
		c.note("%.128s is left out, as it %v", name, err)
		return
	}
	if err := deployment.ValidateEnv(map[string]string{name: value}); err != nil {
		c.note("a variable is left out: %v", strings.TrimSuffix(err.Error(), "; leave it out"))
		return
	}
	c.Request.Env[name] = value
	if placeholder.MatchString(value) {
		c.Placeholders = append(c.Placeholders, name)
	} else if localPath.MatchString(value) {
		c.note("%s is a path on your machine, which the server cannot see; its own files are in /data", name)
	}
}

func (c *conversion) addArgument(number int, text string) error {
	arg, err := c.expand(text, true)
	switch {
	case err != nil:
		return fmt.Errorf("the server's argument %d %w", number, err)
	case localPath.MatchString(arg):
		return fmt.Errorf("the server's argument %d is a path on your machine, which it cannot see; put /data, its own folder, in the file", number)
	case placeholder.MatchString(arg):
		c.note("the server's argument %d seems to be a placeholder", number)
	case arg != text:
		c.note("the server's argument %d is filled in from a variable, and arguments are not secret", number)
	}
	c.Request.Args = append(c.Request.Args, arg)
	return nil
}

func (c *conversion) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}
